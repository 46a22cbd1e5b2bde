#include "lib/calls/unreturned.h"

#include <atomic>

#include "lib/base/arena.h"
#include "lib/base/modules.h"
#include "lib/base/pointer_set.h"
#include "lib/calls/stack_match.h"

namespace tally::unreturned {
namespace {

// One for each function and way; two threads may each add the same.
struct Entry {
  uintptr_t function;
  Unreturned how;
  const Entry* next;
};

constinit std::atomic<const Entry*> buckets[4096] = {};

std::atomic<const Entry*>& BucketOf(uintptr_t function) {
  return buckets[HashWord(function) % std::size(buckets)];
}

}  // namespace

void Note(const Frame& frame, Unreturned how) {
  const uintptr_t function = StableAddress(frame.callee);
  if (Of(function) >= how) return;
  auto& bucket = BucketOf(function);
  auto* fresh = NewForever<Entry>(function, how, bucket.load());
  while (fresh != nullptr && !bucket.compare_exchange_weak(fresh->next, fresh)) continue;
}

void NoteStillOpen(const Frame* top) {
  for (; top != nullptr && !top->is_sentinel(); --top) {
    if (MayBeInlined(top)) Note(*top, Unreturned::kStillOpen);
  }
}

Unreturned Of(uintptr_t function) {
  Unreturned worst = Unreturned::kNever;
  for (const Entry* entry = BucketOf(function); entry != nullptr; entry = entry->next) {
    if (entry->function == function && entry->how > worst) worst = entry->how;
  }
  return worst;
}

}  // namespace tally::unreturned
