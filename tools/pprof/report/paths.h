// Applies --focus and --ignore to calls, in a profile that counts them by path (doc/formats.md).
#pragma once

#include "tools/pprof/report/view.h"

namespace tally::pprof {

bool PathsHoldAllCalls(const Profile& profile);

// False unless the paths can answer. They hold only instrumented functions and no lines, so every
// match must be such a function as a whole, and they must account for every call.
bool PathsCanNarrowCalls(const View& view);

// Leaves the view only the calls on the paths that its filters keep. Requires the above.
void NarrowCallsToPaths(View& view);

}  // namespace tally::pprof
