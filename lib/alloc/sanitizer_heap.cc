#include "lib/alloc/sanitizer_heap.h"

#include <dlfcn.h>

#include <atomic>
#include <new>

#include "lib/base/loader.h"

extern "C" {
#pragma GCC visibility push(default)
[[gnu::weak]] void* __interceptor_calloc(size_t, size_t) noexcept;
[[gnu::weak]] void* __interceptor_memalign(size_t, size_t) noexcept;
[[gnu::weak]] void __interceptor_free(void*) noexcept;
#pragma GCC visibility pop
}

namespace tally::alloc::sanitizer_heap {
namespace {

const link_map* HolderOf(auto* code) {
  return FindLoadedObject(reinterpret_cast<uintptr_t>(code)).map;
}

// The sanitizer's operator, ahead of ours or behind it; or else libstdc++'s, which calls malloc.
// Null in a program that was linked with ours in place of both.
[[gnu::noinline]] void* FindOperator(const char* name) noexcept {
  void* first = dlsym(RTLD_DEFAULT, name);
  const link_map* holder = HolderOf(first);
  if (holder == HolderOf(__interceptor_malloc) && holder != HolderOf(FindOperator)) return first;
  void* next = dlsym(RTLD_NEXT, name);
  if (next == nullptr) dlerror();
  return next;
}

// AddressSanitizer checks that each delete matches its new in kind, size and alignment.
template <typename Function>
class Operator {
 public:
  constexpr Operator(const char* single, const char* array) : names_{single, array} {}

  Function* For(Family family) noexcept {
    const bool is_array = family == Family::kNewArray;
    if (found_[is_array] == nullptr) found_[is_array] = FindOperator(names_[is_array]);
    return reinterpret_cast<Function*>(found_[is_array].load());
  }

 private:
  const char* names_[2];
  std::atomic<void*> found_[2] = {};
};

using Nothrow = const std::nothrow_t&;
constexpr std::nothrow_t kNothrow{};

// Each is called with the arguments of the longest form, of which the others take the first.
constinit Operator<void*(size_t, size_t)> news[] = {
    {"_Znwm", "_Znam"}, {"_ZnwmSt11align_val_t", "_ZnamSt11align_val_t"}};
constinit Operator<void*(size_t, Nothrow) noexcept> nothrow_new("_ZnwmRKSt9nothrow_t",
                                                                "_ZnamRKSt9nothrow_t");
constinit Operator<void*(size_t, size_t, Nothrow) noexcept> aligned_nothrow_new(
    "_ZnwmSt11align_val_tRKSt9nothrow_t", "_ZnamSt11align_val_tRKSt9nothrow_t");
constinit Operator<void(void*, size_t, size_t) noexcept> deletes[2][2] = {
    {{"_ZdlPv", "_ZdaPv"}, {"_ZdlPvSt11align_val_t", "_ZdaPvSt11align_val_t"}},
    {{"_ZdlPvm", "_ZdaPvm"}, {"_ZdlPvmSt11align_val_t", "_ZdaPvmSt11align_val_t"}}};

}  // namespace

void* Malloc(size_t size, size_t alignment, bool zeroed) noexcept {
  if (zeroed) return __interceptor_calloc(1, size);
  return alignment == 1 ? __interceptor_malloc(size) : __interceptor_memalign(alignment, size);
}

void* New(size_t size, size_t alignment, Family family) {
  if (auto* function = news[alignment != 1].For(family)) return function(size, alignment);
  if (void* block = Malloc(size, alignment, false)) return block;
  throw std::bad_alloc();
}

void* NothrowNew(size_t size, size_t alignment, Family family) noexcept {
  if (alignment == 1) {
    if (auto* function = nothrow_new.For(family)) return function(size, kNothrow);
  } else if (auto* function = aligned_nothrow_new.For(family)) {
    return function(size, alignment, kNothrow);
  }
  return Malloc(size, alignment, false);
}

void Free(void* pointer, Family family, size_t stated_size, size_t alignment) noexcept {
  const bool sized = stated_size != kUnstatedSize;
  auto* function = family != Family::kMalloc ? deletes[sized][alignment != 1].For(family) : nullptr;
  if (function == nullptr) return __interceptor_free(pointer);
  function(pointer, sized ? stated_size : alignment, alignment);
}

}  // namespace tally::alloc::sanitizer_heap
