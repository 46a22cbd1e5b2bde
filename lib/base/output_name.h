// File names from the environment, which every process of a job inherits and must not share.
#pragma once

#include <climits>
#include <string_view>

#include "lib/base/text.h"

namespace tally {

using Path = FixedText<PATH_MAX>;

// Appends the name in `variable` (CPUPROFILE or HEAPPROFILE) and, under MPI or Slurm, the rank.
// False if the variable is unset or empty, or the program is setuid. Sets `needs_pid` if the
// caller must add "_PID", and makes sure that the programs this one starts will.
// `use_pid_entry` is the literal "VARIABLE_USE_PID=1". Call it at start-up only.
bool AppendOutputName(Path& name, std::string_view variable, const char* use_pid_entry,
                      bool& needs_pid);

// Appends `path`, behind the working folder if it is relative, so that chdir cannot change its
// meaning. Async-signal-safe.
void AppendAbsolute(Path& out, std::string_view path);

}  // namespace tally
