#include "lib/alloc/foreign.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>

#include "lib/alloc/core.h"
#include "lib/alloc/misuse.h"
#include "lib/alloc/observer.h"
#include "lib/alloc/sanitizer_heap.h"
#include "lib/base/checkers.h"
#include "lib/base/system.h"

namespace tally::alloc {
namespace {

// Threads may race to fill these in, with the same values. `host_free` is written last.
constinit std::atomic<decltype(HostAllocator::free)> host_free = nullptr;
constinit std::atomic<decltype(HostAllocator::realloc)> host_realloc = nullptr;
constinit std::atomic<decltype(HostAllocator::usable_size)> host_usable_size = nullptr;

template <typename Function>
Function* Find(void* scope, const char* name) {
  return reinterpret_cast<Function*>(dlsym(scope, name));
}

void TakeHostFrom(void* scope) {
  host_realloc = Find<void*(void*, size_t)>(scope, "realloc");
  host_usable_size = Find<size_t(void*)>(scope, "malloc_usable_size");
  host_free = Find<void(void*)>(scope, "free");
}

// The global malloc may be a stub or a wrapper that leads to ours, so only a call can tell.
bool FindHost() {
  const KeepErrno keep_errno;
  void* const program = _r_debug.r_map;  // RTLD_DEFAULT finds our own under RTLD_DEEPBIND.
  auto* allocate = Find<void*(size_t)>(program, "malloc");
  auto* release = Find<void(void*)>(program, "free");
  if (allocate == nullptr || release == nullptr) return false;
  void* probe = allocate(1);
  const bool is_ours = probe == nullptr || IsInHeap(probe);
  release(probe);
  if (!is_ours) TakeHostFrom(program);
  return !is_ours;
}

}  // namespace

HostAllocator HostOrDie(const void* pointer, std::string_view attempt) {
  if (IsInHeap(pointer)) {
    DieOfMisuse(attempt, pointer,
                FindBlock(pointer).start != nullptr ? "it is not the start of a block"
                                                    : "that memory is not in use");
  }
  if (host_free == nullptr && !FindHost()) DieOfMisuse(attempt, pointer, "it is not in the heap");
  return {host_free, host_realloc, host_usable_size};
}

void AcceptBlocksOfNextMalloc() { TakeHostFrom(RTLD_NEXT); }

bool IsProcessMalloc() {
  void* probe = std::malloc(1);
  const bool is_ours = IsInHeap(probe);
  std::free(probe);
  return is_ours;
}

bool HasCheckerTakenMalloc() {
  return sanitizer_heap::IsInUse() ||
         ((HasInterceptors() || valgrind::IsRunning()) && !IsProcessMalloc());
}

}  // namespace tally::alloc
