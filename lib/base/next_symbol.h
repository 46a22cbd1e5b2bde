#pragma once

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <string_view>

#include "lib/base/cpu.h"

namespace tally {

// The definition of a function that ours hides: normally glibc's.
//
// The first use takes the loader's lock, so start-up code calls get() on every one that a signal
// handler may need. A fully static program has no loader to ask, and gets `fallback`.
template <typename Function>
class NextSymbol {
 public:
  constexpr NextSymbol(const char* name, Function* fallback) : name_(name), fallback_(fallback) {}

  Function* get() {
    Function* function = function_.load(std::memory_order_relaxed);
    if (function == nullptr) [[unlikely]] {
      if (_r_debug.r_ldbase != 0) function = Find();
      if (function == nullptr) function = fallback_;
      function_.store(function, std::memory_order_relaxed);
    }
    return function;
  }

 private:
  // With glibc ahead of us in the search order, the first definition is the one.
  Function* Find() const {
    void* next = dlsym(RTLD_NEXT, name_);
    return reinterpret_cast<Function*>(next != nullptr ? next : dlsym(RTLD_DEFAULT, name_));
  }

  const char* name_;
  Function* fallback_;
  std::atomic<Function*> function_ = nullptr;
};

// As NextSymbol, but null if there is none. Until glibc 2.36, dlsym finds the oldest version of the
// waits for a condition. A search that fails allocates, so none is made that need not be.
inline void* FindNextOfNewestVersion(const char* name) {
  if (_r_debug.r_ldbase == 0) return nullptr;
  void* next = dlsym(RTLD_NEXT, name);
  const std::string_view text = name;
  if (cpu::kHasOldConditionWaits && next != nullptr &&
      (text == "pthread_cond_wait" || text == "pthread_cond_timedwait") &&
      next == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5")) {
    next = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
  }
  if (next != nullptr) return next;
  // Either glibc is ahead of us in the search order, or it is too old and that finds our own.
  next = dlsym(RTLD_DEFAULT, name);
  Dl_info found = {}, own = {};
  dladdr(next, &found);
  dladdr(reinterpret_cast<void*>(FindNextOfNewestVersion), &own);
  dlerror();
  return found.dli_fbase != own.dli_fbase ? next : nullptr;
}

}  // namespace tally
