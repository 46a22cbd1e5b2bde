#include "tools/plugins/common/table.h"

#include "tools/plugins/common/marks.h"
#include "tools/plugins/common/pack.h"

namespace tally::plugins {
namespace {

void AppendNumber(std::string& out, uint64_t number) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

void AppendDifference(std::string& out, int64_t difference) {
  AppendNumber(out, difference >= 0 ? 2 * difference : -2 * difference - 1);
}

class Column {
 public:
  void Append(std::string& out, int64_t index) {
    AppendDifference(out, index - last_);
    last_ = index;
  }

 private:
  int64_t last_ = 0;
};

uint64_t Mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

uint64_t Mix(uint64_t hash, std::string_view text) {
  return Mix(hash, std::hash<std::string_view>()(text));
}

}  // namespace

uint32_t Table::Texts::Add(std::string_view text) {
  if (const auto known = indexes.find(text); known != indexes.end()) return known->second;
  const uint32_t index = items.size();
  return indexes[items.emplace_back(text)] = index;
}

uint32_t Table::AddFunction(std::string_view function) {
  files_.Add(FunctionMark::From(function).start.file);
  return functions_.Add(function);
}

uint32_t Table::AddSite(std::string_view call, abi::SiteKind kind, std::string_view callee_symbol) {
  if (call == kUnknownCall) return abi::kUnknownSite;
  if (call == kTransparentCall) return abi::kTransparentSite;
  if (call == kInnerCall) return abi::kInnerSite;
  const CallMark mark = CallMark::From(call);
  has_tail_sites_ |= kind != abi::SiteKind::kPlain;
  const uint32_t hash = kind == abi::SiteKind::kDirectTail ? abi::HashSymbol(callee_symbol) : 0;
  const uint32_t caller = AddFunction(mark.caller);
  return kFixedSites +
         sites_.Add({kind, caller, files_.Add(mark.place.file), mark.place.line, hash});
}

uint32_t Table::AddEdge(std::string_view call, std::string_view callee) {
  const uint32_t site = AddSite(call);
  return edges_.Add({site, AddFunction(callee)});
}

Table::Entry Table::AddEntry(std::string_view function, const Terms& terms) {
  uint64_t id = Mix(0, function);
  for (const auto& [edge, times] : terms) {
    const auto [site, callee] = edges_.items[edge];
    id = Mix(Mix(id, functions_.items[callee]), times);
    if (site < kFixedSites) continue;
    const Site& place = sites_.items[site - kFixedSites];
    id = Mix(Mix(id, functions_.items[std::get<1>(place)]), std::get<3>(place));
  }
  return {entries_.Add({AddFunction(function), terms}), id};
}

std::string Table::Unpacked() const {
  std::string out;
  AppendNumber(out, files_.items.size());
  for (const std::string& file : files_.items) out.append(file) += '\0';

  AppendNumber(out, functions_.items.size());
  std::vector<unsigned> start_lines;
  for (const std::string& text : functions_.items) {
    const FunctionMark function = FunctionMark::From(text);
    out.append(function.symbol) += '\0';
    AppendNumber(out, files_.indexes.at(function.start.file));
    AppendNumber(out, start_lines.emplace_back(function.start.line));
  }

  Column callers, sites, callees, edges;
  AppendNumber(out, site_count());
  AppendNumber(out, static_cast<int>(abi::SiteKind::kUnknown));
  AppendNumber(out, static_cast<int>(abi::SiteKind::kTransparent));
  AppendNumber(out, static_cast<int>(abi::SiteKind::kInner));
  for (const auto& [kind, caller, file, line, hash] : sites_.items) {
    AppendNumber(out, static_cast<int>(kind));
    callers.Append(out, caller);
    AppendNumber(out, file);
    AppendDifference(out, int64_t{line} - start_lines[caller]);
    if (kind == abi::SiteKind::kDirectTail) AppendNumber(out, hash);
  }

  AppendNumber(out, edges_.items.size());
  for (const auto& [site, callee] : edges_.items) {
    sites.Append(out, site);
    callees.Append(out, callee);
  }

  const auto append_terms = [&](const Terms& terms) {
    AppendNumber(out, terms.size());
    for (const auto& [edge, times] : terms) {
      edges.Append(out, edge);
      AppendNumber(out, times);
    }
  };
  AppendNumber(out, counters_.items.size());
  for (const Terms& terms : counters_.items) append_terms(terms);
  AppendNumber(out, entries_.items.size());
  for (const auto& [function, terms] : entries_.items) {
    AppendNumber(out, function);
    append_terms(terms);
  }
  return out;
}

std::string Table::Packed() const { return Pack(Unpacked()); }

}  // namespace tally::plugins
