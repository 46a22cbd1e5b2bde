// tallyprof -p: profiles a process that is running already.
#pragma once

#include <string>

#include "tools/tallyprof/attach/target.h"
#include "tools/tallyprof/options.h"

namespace tally::launcher {

// Until the time is up, we are told to end, or the process does. Returns the profile's file.
std::string Attach(const Target& target, const Options& options);

}  // namespace tally::launcher
