// The notes that the libraries and pprof both write; see doc/formats.md.
#pragma once

#include <string_view>

namespace tally {

inline constexpr std::string_view kVersionNote = "tallyprof 1";

// Whole lines. A file that has the first and lacks the second was cut off.
inline constexpr std::string_view kBeginNote = "# begin";
inline constexpr std::string_view kEndNote = "# end";

}  // namespace tally
