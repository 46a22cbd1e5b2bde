#pragma once

#include "lib/recording/recording.h"

namespace tally {

// The process's one recording, with every source of data.
Recording& TheRecording();

}  // namespace tally
