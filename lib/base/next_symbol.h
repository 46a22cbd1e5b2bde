#pragma once

#include <dlfcn.h>
#include <link.h>

#include <atomic>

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

}  // namespace tally
