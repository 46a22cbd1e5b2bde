#pragma once

#include "lib/base/pointer_set.h"
#include "lib/base/region.h"

namespace tally {

// Sums by key, whose memory goes all at once. `Key` has == and Hash(). A copy shares that memory.
// Async-signal-safe; the caller provides the locking.
template <typename Key, typename Sum>
class SumTable {
 public:
  // A new one is all zeros. Null if there is no memory.
  Sum* FindOrAdd(const Key& key) {
    const uint64_t hash = key.Hash();
    Row* row = rows_.Find(hash, [&](const Row& known) { return known.key == key; });
    if (row != nullptr) return &row->sum;
    row = region_.New<Row>(key, Sum{});
    return rows_.Insert(hash, row) ? &row->sum : nullptr;
  }

  // Calls `visit(key, sum)`.
  template <typename Visitor>
  void ForEach(Visitor visit) const {
    rows_.ForEach([&](const Row& row) { visit(row.key, row.sum); });
  }

  void Clear() {
    rows_.Clear();
    region_.Clear();
  }

  size_t size() const { return rows_.size(); }

 private:
  struct Row {
    Key key;
    Sum sum;
  };

  Region region_;
  PointerSet<Row> rows_;
};

}  // namespace tally
