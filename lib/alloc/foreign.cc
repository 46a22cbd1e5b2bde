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

// Looks where the main program would. RTLD_DEFAULT finds our own under RTLD_DEEPBIND.
template <typename Function>
Function* FindGlobal(const char* name) {
  return reinterpret_cast<Function*>(dlsym(_r_debug.r_map, name));
}

// The global malloc may be a stub or a wrapper that leads to ours, so only a call can tell.
bool FindHost() {
  const KeepErrno keep_errno;
  auto* allocate = FindGlobal<void*(size_t)>("malloc");
  auto* release = FindGlobal<void(void*)>("free");
  if (allocate == nullptr || release == nullptr) return false;
  void* probe = allocate(1);
  const bool is_ours = probe == nullptr || IsInHeap(probe);
  release(probe);
  if (is_ours) return false;
  host_realloc = FindGlobal<void*(void*, size_t)>("realloc");
  host_usable_size = FindGlobal<size_t(void*)>("malloc_usable_size");
  host_free = release;
  return true;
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

bool HasCheckerTakenMalloc() {
  if (sanitizer_heap::IsInUse()) return true;
  if (!HasInterceptors() && !valgrind::IsRunning()) return false;
  void* probe = std::malloc(1);
  const bool is_ours = IsInHeap(probe);
  std::free(probe);
  return !is_ours;
}

}  // namespace tally::alloc
