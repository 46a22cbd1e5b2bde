// One search of the heap for leaks. Thread-safe.
#pragma once

#include "lib/base/mapped_vector.h"
#include "lib/base/sum_table.h"
#include "lib/heap/profile_text.h"
#include "lib/leak/caller.h"
#include "lib/leak/epochs.h"
#include "lib/leak/settings.h"
#include "lib/leak/world.h"

namespace tally::leak {

struct Query {
  const Caller& caller;
  Rules rules = settings.rules;
  const Epoch* since = nullptr;  // Null for all blocks.

  // Instead of listing leaks, makes sure that no block which is reachable now is ever reported.
  bool forgives_reachable = false;
};

// Where leaked blocks come from.
struct Origin {
  heap::StackId stack;
  bool indirect;  // Other leaked blocks point to them.

  bool operator==(const Origin&) const = default;
  uint64_t Hash() const { return HashWord(2 * uint64_t{stack} + indirect); }
};

struct Leak {
  uintptr_t address_complement;  // So that it is no pointer to another check.
  size_t size;
  heap::StackId stack;
};

struct Findings {
  // So many are listed one by one, unless the settings ask for all.
  static constexpr size_t kMostListed = 100'000;

  explicit Findings(const Query& query);
  Findings(const Findings&) = delete;
  ~Findings() { by_origin.Clear(); }

  Problem problem;  // If there is one, the rest means nothing.
  SumTable<Origin, heap::Counts> by_origin;
  MappedVector<Leak> leaks;  // Perhaps only some.
  heap::Counts leaked;
  heap::Counts reachable;
};

}  // namespace tally::leak
