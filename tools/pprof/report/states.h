// Wall time by what the threads were doing.
#pragma once

#include <string>
#include <vector>

#include "tools/pprof/report/view.h"

namespace tally::pprof {

// For each label set, its position in kStateNames; 0 if it has no state.
std::vector<Index> StatesOfLabels(const Profile& profile);

// The state as the profile spells it. Fails with the choices if `text` is none.
std::string StateNamed(std::string_view text);

// Fails if the profile has samples, but none with a state.
void RequireStates(const Profile& profile);

// --states
std::string StatesReport(const View& view);

}  // namespace tally::pprof
