#pragma once

#include <cstdint>

#include "lib/base/pointer_set.h"

namespace tally {

// A place where calls are counted, in stable addresses (see StableAddress) or Places.
struct Edge {
  enum class Kind : uint8_t {
    kAdjacent,  // No uninstrumented code lies between caller and callee.
    kIndirect,  // Some may.
    kFast,      // Of fast counts, which know only the callee and the site.
    kCompiled,  // Of a plugin, which gives places and no addresses.
  };

  bool operator==(const Edge&) const = default;
  uint64_t Hash() const {
    return HashWord(HashWord(HashWord(site + 2 * outer_site) + call_site + 2 * caller) + callee);
  }

  uintptr_t callee;
  uintptr_t caller;      // 0 if the shadow stack had none.
  uintptr_t site;        // Inside the counting instruction.
  uintptr_t call_site;   // Inside the call of its host.
  uintptr_t outer_site;  // Inside the caller's call of uninstrumented code; 0 if there is none.
  Kind kind;
};

}  // namespace tally
