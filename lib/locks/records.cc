#include "lib/locks/records.h"

#include <algorithm>

#include "lib/base/arena.h"
#include "lib/base/hash.h"
#include "lib/base/hash_trie.h"

namespace tally::locks {
namespace {

// A program may have a lock in each of millions of objects.
constexpr size_t kMostRecordsByLock = 100'000;

constinit HashTrie<Record, 12> records;
constinit std::atomic<Record*> first = nullptr;
constinit std::atomic<size_t> count = 0;

}  // namespace

Record* FindOrAddRecord(Key key, Role role, std::span<const uintptr_t> stack, const char* thread) {
  const uint64_t hash = HashBytes(stack.data(), stack.size_bytes(),
                                  key ^ reinterpret_cast<uintptr_t>(thread) << 2 ^ uint64_t(role));
  const auto matches = [&](const Record& known) {
    return known.key == key && known.role == role && known.thread == thread &&
           std::ranges::equal(known.stack(), stack);
  };
  if (Record* known = records.Find(hash, matches)) return known;
  if (count >= kMostRecordsByLock && key != KeyOf(nullptr)) {
    return FindOrAddRecord(KeyOf(nullptr), role, stack, thread);
  }
  void* memory = AllocateForever(sizeof(Record) + stack.size_bytes(), alignof(Record));
  if (memory == nullptr) return nullptr;
  auto* fresh = new (memory)
      Record{hash, {}, nullptr, key, thread, role, static_cast<uint32_t>(stack.size()), 0, 0, 0, 0};
  std::ranges::copy(stack, reinterpret_cast<uintptr_t*>(fresh + 1));
  Record* record = records.FindOrAdd(hash, matches, fresh);
  if (record != fresh) return record;
  ++count;
  while (!first.compare_exchange_weak(fresh->next, fresh)) continue;
  return fresh;
}

Record* FirstRecord() { return first; }

}  // namespace tally::locks
