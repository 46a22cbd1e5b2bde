#pragma once

#include <span>

#include "lib/base/threads.h"
#include "lib/format/cpu_profile.h"

namespace tally {

// Where another thread is, as a sample's stack: an address in each instrumented machine frame,
// innermost first. Returns how many. Only one thread at a time may call it.
size_t ReadShadowStack(const Thread& thread, std::span<uintptr_t, kMostFrames> out);

}  // namespace tally
