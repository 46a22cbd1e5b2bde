// The leak checker's life in a process: its start, and the check of the whole program at exit.
#pragma once

#include <string_view>

namespace tally::leak {

inline constexpr std::string_view kGlobalName = "_main_";

// Acts on HEAPCHECK. Call it once, before the first allocation is served.
void Initialize();

// Call it from a constructor.
void FinishInitialization();

bool IsActive();

// False in the child of a fork, which inherits blocks from threads that it does not have.
bool HasGlobalCheck();
void CancelGlobalCheck();

// Runs after all destructors. If it finds leaks, the process exits with status 1.
void CheckAtExit();

// The number of living Disablers on this thread.
inline constinit thread_local int disabled_depth = 0;

}  // namespace tally::leak
