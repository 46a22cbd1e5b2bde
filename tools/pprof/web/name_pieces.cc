#include "tools/pprof/web/name_pieces.h"

namespace tally::pprof {

std::string NamePieces::Pack(std::string_view name) {
  constexpr size_t kShortestPiece = 24;
  std::string packed;
  // The brackets of an operator may pair with the wrong ones, which loses nothing.
  std::vector<size_t> openings;
  for (const char c : name) {
    if (c == '<') openings.push_back(packed.size());
    packed += c;
    if (c != '>' || openings.empty()) continue;
    const size_t begin = openings.back();
    openings.pop_back();
    if (packed.size() - begin < kShortestPiece) continue;
    const auto [entry, is_new] = numbers_.try_emplace(packed.substr(begin), pieces_.size());
    if (is_new) pieces_.push_back(entry->first);
    packed.resize(begin);
    packed += '\t' + std::to_string(entry->second) + '\t';
  }
  return packed;
}

}  // namespace tally::pprof
