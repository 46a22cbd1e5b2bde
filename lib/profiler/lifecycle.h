// Ties a profile to the life of the process: load, threads, fork, exec, exit and death.
#pragma once

#include "lib/profiler/signal_mask.h"

namespace tally::lifecycle {

inline constexpr const char* kUsePid = "CPUPROFILE_USE_PID=1";

// Reads the environment, and starts the profile that it asks for. Runs once, at load or at the
// first use of the API if that is earlier. The rest are async-signal-safe.
void Initialize();

bool ProfilesFromEnvironment();

void OnThreadStart(signal_mask::Hidden inherited);
void OnLoading();  // Of a module, before its constructors.
void BeforeExec();
void AfterFailedExec();
void AtExit();

}  // namespace tally::lifecycle
