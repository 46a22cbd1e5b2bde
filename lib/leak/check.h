// One search of the heap for leaks. Thread-safe.
#pragma once

#include "lib/base/mapped_vector.h"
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

struct Leak {
  uintptr_t address_complement;  // So that it is no pointer to another check.
  size_t size;
  heap::StackId stack;
  bool indirect;  // Another leaked block points to it.
};

struct Findings {
  explicit Findings(const Query& query);

  Problem problem;  // If there is one, the rest means nothing.
  MappedVector<Leak> leaks;
  heap::Counts leaked;
  heap::Counts reachable;
};

}  // namespace tally::leak
