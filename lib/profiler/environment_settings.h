#pragma once

#include "lib/recording/settings.h"

namespace tally {

// doc/reference.md describes the variables. Prints a line for each value that cannot be used.
Settings SettingsFromEnvironment();

}  // namespace tally
