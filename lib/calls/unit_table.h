// The table of one object that a compiler plugin has built: see lib/base/plugin_abi.h.
#pragma once

#include <optional>
#include <span>

#include "lib/base/lock.h"
#include "lib/base/plugin_abi.h"
#include "lib/format/cpu_profile.h"

namespace tally::plugin {

// In place of the caller of what is no call in the source.
inline constexpr uintptr_t kInnerCaller = 2;

// All of it lasts for good, also when the object is unloaded.
struct UnitTable {
  struct Site {
    uintptr_t AsCaller() const {
      if (place.start != nullptr) return place.AsFrame();
      return kind == abi::SiteKind::kInner ? kInnerCaller : kUnknownCaller;
    }

    Place place;  // All zeros unless the kind has a function.
    uint32_t callee_hash;
    abi::SiteKind kind;
  };
  struct Edge {
    const Site* site;
    const Place* callee;
  };
  struct Term {
    const Edge* edge;
    uint64_t times;
  };
  struct Entry {
    const Place* function;
    std::span<const Term> terms;  // The calls that every such entry goes on to make.
  };

  // Null for abi::kNoEntry.
  const Entry* FindEntry(uint32_t index) const {
    index &= ~abi::kInTransparentHost;
    return index < entries.size() ? &entries[index] : nullptr;
  }

  std::span<const Site> sites;
  std::span<const std::span<const Term>> counters;
  std::span<const Entry> entries;
};

// Nothing if it is damaged or there is no memory. Equal functions of all tables are one Place, so
// every call needs the same lock. Async-signal-safe.
std::optional<UnitTable> ReadUnitTable(std::span<const uint8_t> packed,
                                       const SignalSafeLock::Guard&);

}  // namespace tally::plugin
