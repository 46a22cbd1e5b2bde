// --symbols, which leak checkers and the launcher run.
#pragma once

#include <string>
#include <string_view>

#include "tools/pprof/symbols/binaries.h"

namespace tally::pprof {

// `input` has mapping lines, and lines that are one address each. For each of the latter, returns
// a line with its function, or ??, and optionally its place.
std::string NameAddresses(std::string_view input, const std::string& program, Binaries& binaries,
                          bool with_lines);

}  // namespace tally::pprof
