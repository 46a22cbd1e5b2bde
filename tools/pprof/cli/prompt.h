// The interactive prompt. Every output is a command, and every other option a variable.
#pragma once

#include "tools/pprof/cli/session.h"

namespace tally::pprof {

// Reads commands until `quit` or the end of the input. Returns the exit status.
int RunPrompt(Session& session);

}  // namespace tally::pprof
