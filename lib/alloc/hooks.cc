#include "lib/alloc/hooks.h"

#include <gperftools/malloc_hook.h>
#include <sys/mman.h>
#include <unwind.h>

#include <utility>

#include "lib/alloc/observer.h"

namespace tally::alloc {
namespace {

// The return address of the allocator's entry point, while this thread runs a hook.
constinit thread_local const void* hooked_caller = nullptr;

template <typename Hook>
class HookList {
 public:
  bool Add(Hook hook) { return hook != nullptr && Replace(nullptr, hook); }
  bool Remove(Hook hook) { return hook != nullptr && Replace(hook, nullptr); }

  Hook Set(Hook hook) {
    const Hook previous = slots_[kListed].exchange(hook);
    Count(previous, hook);
    return previous;
  }

  void Call(const void* caller, auto... arguments) const {
    const void* outer = std::exchange(hooked_caller, caller);
    for (const std::atomic<Hook>& slot : slots_) {
      if (const Hook hook = slot.load(std::memory_order_acquire)) hook(arguments...);
    }
    hooked_caller = outer;
  }

 private:
  static constexpr size_t kListed = 7;  // The last slot is Set's.

  bool Replace(Hook from, Hook to) {
    for (size_t slot = 0; slot < kListed; ++slot) {
      if (Hook expected = from; slots_[slot].compare_exchange_strong(expected, to)) {
        Count(from, to);
        return true;
      }
    }
    return false;
  }

  static void Count(Hook removed, Hook added) {
    hook_count += (added != nullptr) - (removed != nullptr);
    UpdateFastPaths();
  }

  std::atomic<Hook> slots_[kListed + 1] = {};
};

constinit HookList<MallocHook_NewHook> new_hooks;
constinit HookList<MallocHook_DeleteHook> delete_hooks;

struct CallerWalk {
  void** result;
  int max_depth;
  int to_skip;
  int depth = 0;
  bool reached_caller = false;
};

_Unwind_Reason_Code VisitFrame(_Unwind_Context* context, void* argument) {
  CallerWalk& walk = *static_cast<CallerWalk*>(argument);
  void* address = reinterpret_cast<void*>(_Unwind_GetIP(context));
  if (address == nullptr || walk.depth >= walk.max_depth) return _URC_END_OF_STACK;
  walk.reached_caller |= hooked_caller == nullptr || address == hooked_caller;
  if (walk.reached_caller && walk.to_skip-- <= 0) walk.result[walk.depth++] = address;
  return _URC_NO_REASON;
}

}  // namespace

void CallNewHooks(const void* pointer, size_t size, const void* caller) {
  new_hooks.Call(caller, pointer, size);
}

void CallDeleteHooks(const void* pointer, const void* caller) {
  delete_hooks.Call(caller, pointer);
}

}  // namespace tally::alloc

using tally::alloc::delete_hooks;
using tally::alloc::new_hooks;

int MallocHook_AddNewHook(MallocHook_NewHook hook) { return new_hooks.Add(hook); }
int MallocHook_RemoveNewHook(MallocHook_NewHook hook) { return new_hooks.Remove(hook); }
MallocHook_NewHook MallocHook_SetNewHook(MallocHook_NewHook hook) { return new_hooks.Set(hook); }

int MallocHook_AddDeleteHook(MallocHook_DeleteHook hook) { return delete_hooks.Add(hook); }
int MallocHook_RemoveDeleteHook(MallocHook_DeleteHook hook) { return delete_hooks.Remove(hook); }
MallocHook_DeleteHook MallocHook_SetDeleteHook(MallocHook_DeleteHook hook) {
  return delete_hooks.Set(hook);
}

// As in gperftools, `skip_count` is for the hook's own frames, and matters only if the
// allocator's caller cannot be told: here, outside a hook.
int MallocHook_GetCallerStackTrace(void** result, int max_depth, int skip_count) {
  tally::alloc::CallerWalk walk = {result, max_depth,
                                   tally::alloc::hooked_caller != nullptr ? 0 : skip_count + 1};
  _Unwind_Backtrace(tally::alloc::VisitFrame, &walk);
  return walk.depth;
}

// mmap and sbrk are left to libc, so hooks on them are refused.
#define TALLY_REFUSED_HOOK(Name)                               \
  int MallocHook_Add##Name(MallocHook_##Name) { return 0; }    \
  int MallocHook_Remove##Name(MallocHook_##Name) { return 0; } \
  MallocHook_##Name MallocHook_Set##Name(MallocHook_##Name) { return nullptr; }

TALLY_REFUSED_HOOK(PreMmapHook)
TALLY_REFUSED_HOOK(MmapHook)
TALLY_REFUSED_HOOK(MunmapHook)
TALLY_REFUSED_HOOK(MremapHook)
TALLY_REFUSED_HOOK(PreSbrkHook)
TALLY_REFUSED_HOOK(SbrkHook)

int MallocHook_SetMmapReplacement(MallocHook_MmapReplacement) { return 0; }
int MallocHook_RemoveMmapReplacement(MallocHook_MmapReplacement) { return 0; }
int MallocHook_SetMunmapReplacement(MallocHook_MunmapReplacement) { return 0; }
int MallocHook_RemoveMunmapReplacement(MallocHook_MunmapReplacement) { return 0; }

void* MallocHook::UnhookedMMap(void* start, size_t size, int protection, int flags, int fd,
                               off_t offset) {
  return mmap(start, size, protection, flags, fd, offset);
}

int MallocHook::UnhookedMUnmap(void* start, size_t size) { return munmap(start, size); }
