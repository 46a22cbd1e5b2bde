#include "lib/alloc/metadata.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <new>
#include <utility>

#include "lib/base/memory.h"
#include "lib/base/relaxed.h"
#include "lib/base/system.h"

namespace tally::alloc::metadata {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kChunkSize = size_t{1} << 20;
constexpr int kLargestArrayShift = 17;

struct alignas(kCacheLine) Mapping {
  Mapping* next;
  size_t bytes;
};

struct FreeArray {
  FreeArray* next;
};

constinit HeapLock lock;
constinit Mapping* mappings = nullptr;
constinit char* unused = nullptr;
constinit size_t unused_bytes = 0;
constinit Relaxed<size_t> handed_out;
constinit FreeArray* free_arrays[kLargestArrayShift + 1] = {};

char* Map(size_t bytes) {
  const KeepErrno keep_errno;
  bytes = AlignUp(bytes + sizeof(Mapping), PageSize());
  void* start = MapPages(bytes);
  if (start == nullptr) return nullptr;
  mappings = new (start) Mapping{mappings, bytes};
  return reinterpret_cast<char*>(mappings + 1);
}

void* Carve(size_t bytes) {
  bytes = AlignUp(bytes, kCacheLine);
  if (bytes > kChunkSize / 2) return Map(bytes);  // Sparse tables: too little is touched to count.
  if (bytes > unused_bytes) {
    char* chunk = Map(kChunkSize - sizeof(Mapping));
    if (chunk == nullptr) return nullptr;
    unused = chunk;
    unused_bytes = kChunkSize - sizeof(Mapping);
  }
  unused_bytes -= bytes;
  handed_out += bytes;
  return std::exchange(unused, unused + bytes);
}

int ShiftFor(size_t bytes) { return std::bit_width(std::max(bytes, kCacheLine) - 1); }

}  // namespace

void* AllocateForever(size_t bytes) {
  const std::lock_guard guard(lock);
  return Carve(bytes);
}

void* Allocate(size_t bytes) {
  const std::lock_guard guard(lock);
  FreeArray*& first = free_arrays[ShiftFor(bytes)];
  if (first == nullptr) return Carve(size_t{1} << ShiftFor(bytes));
  return std::exchange(first, first->next);
}

void Free(void* array, size_t bytes) {
  const std::lock_guard guard(lock);
  FreeArray*& first = free_arrays[ShiftFor(bytes)];
  first = new (array) FreeArray{first};
}

size_t BytesHandedOut() { return handed_out; }

void ForEachMapping(void (*visit)(const void*, size_t, void*), void* context) {
  for (const Mapping* mapping = mappings; mapping != nullptr; mapping = mapping->next) {
    visit(mapping, mapping->bytes, context);
  }
}

HeapLock& Lock() { return lock; }

}  // namespace tally::alloc::metadata
