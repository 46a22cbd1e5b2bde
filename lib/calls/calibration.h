#pragma once

namespace tally {

// Measures what the hooks add to a timed call, for ThreadTiming to take out. About a millisecond.
void CalibrateTiming();

}  // namespace tally
