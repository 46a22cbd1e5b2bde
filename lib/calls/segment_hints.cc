#include "lib/calls/segment_hints.h"

#include <iterator>

#include "lib/base/cpu.h"
#include "lib/base/pointer_set.h"
#include "lib/base/sparse_pages.h"

namespace tally::segment_hints {
namespace {

constexpr int kPageBits = 12;
constexpr size_t kBuckets = 1 << 15;  // 2 MiB of address space, for some 100,000 fibers.
constexpr int kTagShift = 48;

// A segment's address, below some more bits of the page's number. 0 if it is unused.
using Hint = Relaxed<uint64_t>;
using Bucket = Hint[8];

struct Slot {
  // Neighbouring stacks share cache lines, and stacks at any stride are spread out.
  explicit Slot(uintptr_t sp)
      : bucket(((sp >> (kPageBits + 2)) + HashWord(sp >> 22)) % kBuckets),
        tag(HashWord(sp >> kPageBits) >> kTagShift) {}

  size_t bucket;
  uint64_t tag;
};

constinit std::atomic<Bucket*> buckets = nullptr;

Bucket* MakeBuckets() {
  if (Bucket* known = buckets) return known;
  auto* fresh = static_cast<Bucket*>(MapSparsePages(kBuckets * sizeof(Bucket)));
  if (Bucket* none = nullptr; fresh != nullptr && !buckets.compare_exchange_strong(none, fresh)) {
    UnmapSparsePages(fresh, kBuckets * sizeof(Bucket));
  }
  return buckets;
}

}  // namespace

void Note(uintptr_t sp, Segment& segment) {
  Bucket* table = MakeBuckets();
  if (table == nullptr) return;
  const Slot slot(sp);
  Bucket& bucket = table[slot.bucket];
  Hint* hint = bucket;
  while (hint != std::end(bucket) && *hint != 0 && *hint >> kTagShift != slot.tag) ++hint;
  if (hint == std::end(bucket)) hint = &bucket[HashWord(cpu::Ticks()) % std::size(bucket)];
  *hint = slot.tag << kTagShift | reinterpret_cast<uintptr_t>(&segment);
}

Segment* For(uintptr_t sp) {
  const Bucket* table = buckets.load(std::memory_order_acquire);
  if (table == nullptr) return nullptr;
  const Slot slot(sp);
  for (const uint64_t hint : table[slot.bucket]) {
    if (hint >> kTagShift != slot.tag) continue;
    return reinterpret_cast<Segment*>(hint & ((uint64_t{1} << kTagShift) - 1));
  }
  return nullptr;
}

}  // namespace tally::segment_hints
