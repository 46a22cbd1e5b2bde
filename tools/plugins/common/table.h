// Builds the table of one object: see lib/base/plugin_abi.h.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "lib/base/plugin_abi.h"

namespace tally::plugins {

// Functions and calls are given by the texts of their marks.
class Table {
 public:
  // How often each edge is taken.
  using Terms = std::map<uint32_t, uint32_t>;

  struct Entry {
    uint32_t index = abi::kNoEntry;
    uint64_t id = 0;  // Differs between any two entries that count different things.
  };

  // Each returns an index, which is the same for equal arguments.
  uint32_t AddSite(std::string_view call, abi::SiteKind kind = abi::SiteKind::kPlain,
                   std::string_view callee_symbol = {});
  uint32_t AddEdge(std::string_view call, std::string_view callee);
  uint32_t AddCounter(const Terms& terms) { return counters_.Add(terms); }
  Entry AddEntry(std::string_view function, const Terms& terms);

  // Whether any code refers to the object's data.
  bool IsUsed() const { return is_used_; }
  void SetUsed() { is_used_ = true; }

  size_t counter_count() const { return counters_.items.size(); }
  size_t site_count() const { return kFixedSites + sites_.items.size(); }
  bool HasTailSites() const { return has_tail_sites_; }
  std::string Packed() const;

 private:
  template <typename T>
  struct List {
    uint32_t Add(const T& item) {
      const auto [entry, is_new] = indexes.try_emplace(item, items.size());
      if (is_new) items.push_back(item);
      return entry->second;
    }

    std::vector<T> items;
    std::map<T, uint32_t> indexes;
  };
  struct Texts {
    uint32_t Add(std::string_view text);

    std::deque<std::string> items;
    std::unordered_map<std::string_view, uint32_t> indexes;
  };

  // The kind, the caller, the file, the line and the callee's hash.
  using Site = std::tuple<abi::SiteKind, uint32_t, uint32_t, uint32_t, uint32_t>;
  static constexpr uint32_t kFixedSites = 3;

  uint32_t AddFunction(std::string_view function);
  std::string Unpacked() const;

  Texts files_;
  Texts functions_;
  List<Site> sites_;  // Less the fixed ones.
  List<std::pair<uint32_t, uint32_t>> edges_;
  List<Terms> counters_;
  List<std::pair<uint32_t, Terms>> entries_;
  bool has_tail_sites_ = false;
  bool is_used_ = false;
};

}  // namespace tally::plugins
