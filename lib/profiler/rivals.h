// Other users of SIGPROF that go around our sigaction, and so cannot share the signal with us.
#pragma once

namespace tally {

// SIGPROF, or another if the program is known to need that one.
int DefaultSamplingSignal();

}  // namespace tally
