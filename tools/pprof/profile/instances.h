// Short names that tell overloads and template instances apart.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tally::pprof {

// For each of the full names of some namesakes, a name that is equal to another only if the full
// names are. Unless all signatures are short, it has just the arguments and parameters that differ:
// std::_Rb_tree<..., pair<..., long>, ...>::find.
std::vector<std::string> NamesByDifference(std::span<const std::string_view> full_names);

// `name` in at most `limit` bytes. What is in brackets goes first, then the outer scopes, so that
// the method stays.
std::string Abbreviate(std::string_view name, size_t limit);

}  // namespace tally::pprof
