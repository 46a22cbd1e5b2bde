#pragma once

#include <atomic>
#include <cstdint>

namespace tally {

// A hash set that only grows, with no lock and no rehashing. Async-signal-safe.
//
// A table takes the low bits of a hash; under each slot, every further bit chooses a child.
// `Node` has the members `uint64_t hash` and `std::atomic<Node*> children[2]`.
template <typename Node, int kTableBits>
class HashTrie {
 public:
  template <typename Predicate>
  Node* Find(uint64_t hash, Predicate matches) {
    return FindOrAdd(hash, matches, nullptr);
  }

  // Returns the node that matches, which is `fresh` unless another thread was first.
  template <typename Predicate>
  Node* FindOrAdd(uint64_t hash, Predicate matches, Node* fresh) {
    std::atomic<Node*>* link = &table_[hash % (1 << kTableBits)];
    for (uint64_t path = hash >> kTableBits;; path >>= 1) {
      Node* node = link->load(std::memory_order_acquire);
      if (node == nullptr && (fresh == nullptr || link->compare_exchange_strong(node, fresh))) {
        return fresh;
      }
      if (node->hash == hash && matches(*node)) return node;
      link = &node->children[path & 1];
    }
  }

 private:
  std::atomic<Node*> table_[1 << kTableBits] = {};
};

}  // namespace tally
