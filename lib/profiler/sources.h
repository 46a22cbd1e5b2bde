#pragma once

#include "lib/recording/recording.h"

namespace tally {

// The process's one recording, with every source of data.
Recording& TheRecording();

// See CallSource::ReadCalls.
std::optional<uint64_t> ReadCalls(uintptr_t caller, uintptr_t callee);

}  // namespace tally
