// The functions of glibc that our libraries replace, to learn of what the program is about to do.
// Each calls the next definition, and leaves its result and errno alone.
#pragma once

#include "lib/base/api.h"

// Weak, so that a program linked with the archive may still define the function itself.
#define TALLY_WRAPPER extern "C" TALLY_API __attribute__((weak))

namespace tally {

// Each finds the next definitions for one file of wrappers, which a signal handler could not.
// Calling them also brings those files out of the archive.
void PrepareActionWrappers();
void PrepareExecWrappers();
void PrepareUserWrappers();

}  // namespace tally
