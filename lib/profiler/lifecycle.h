// Ties the recording to the life of the process: load, threads, fork and the ways to end.
#pragma once

#include "lib/process/signal_mask.h"
#include "lib/profiler/sources.h"

namespace tally::lifecycle {

// Reads the environment, and starts the profile that it asks for. Runs once, at load or at the
// first use of the API if that is earlier. The rest are async-signal-safe.
void Initialize();

// What the environment asks of every profile.
const Settings& EnvironmentSettings();

void OnThreadStart(signal_mask::Hidden inherited);
void OnLoading();  // Of a module, before its constructors.

}  // namespace tally::lifecycle
