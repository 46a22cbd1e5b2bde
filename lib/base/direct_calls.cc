#define TALLY_DEFINES_DIRECT_CALLS
#include "lib/base/direct_calls.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include <atomic>
#include <initializer_list>
#include <utility>

#include "lib/base/checkers.h"
#include "lib/base/loader.h"

namespace tally {

using AnyFunction = long(long, long, long, long, long, long);

// Each is one jump through a pointer, as a call through the PLT is.
#define TALLY_DEFINE(name)                                                              \
  extern "C" [[gnu::visibility("default")]] AnyFunction linked_##name asm(#name);       \
  static constinit std::atomic<AnyFunction*> target_of_##name = linked_##name;          \
  extern "C" long tally_direct_##name(long a, long b, long c, long d, long e, long f) { \
    return target_of_##name.load(std::memory_order_relaxed)(a, b, c, d, e, f);          \
  }
TALLY_FOR_EACH_DIRECT_CALL(TALLY_DEFINE)

namespace {

constinit bool intercepted = false;

const link_map* HolderOf(AnyFunction* code) {
  return FindLoadedObject(reinterpret_cast<uintptr_t>(code)).map;
}

// A sanitizer that is linked into the program need not export its interface.
bool IsStrlenReplaced() { return HolderOf(linked_strlen) != HolderOf(linked_getcontext); }

// The program's own may be instrumented, and would count our calls while we hold a lock.
void BypassIfProgramDefines(const char* name, std::atomic<AnyFunction*>& target) {
  const link_map* holder = HolderOf(target);
  if (holder == nullptr || holder->l_prev != nullptr || holder == HolderOf(linked_getcontext))
    return;
  if (void* next = dlsym(RTLD_NEXT, name)) target = reinterpret_cast<AnyFunction*>(next);
}

}  // namespace

void BypassInterceptors() {
  if (!HasSanitizer() && !IsStrlenReplaced()) {
    for (const auto& [name, target] : {std::pair{"bcmp", &target_of_bcmp},
                                       {"memchr", &target_of_memchr},
                                       {"memcmp", &target_of_memcmp},
                                       {"memcpy", &target_of_memcpy},
                                       {"memmem", &target_of_memmem},
                                       {"memmove", &target_of_memmove},
                                       {"memset", &target_of_memset},
                                       {"strcmp", &target_of_strcmp}}) {
      BypassIfProgramDefines(name, *target);
    }
    return;
  }
  intercepted = true;
#define TALLY_BIND(name)                        \
  if (void* own = FindBehindInterceptor(#name)) \
    target_of_##name = reinterpret_cast<AnyFunction*>(own);
  TALLY_FOR_EACH_DIRECT_CALL(TALLY_BIND)
}

bool HasInterceptors() { return intercepted; }

void* FindBehindInterceptor(const char* name) {
  if (!intercepted) return nullptr;
  // Naming dlopen would make the linker warn of it in every static program.
  static constinit void* libraries[2] = {};
  if (libraries[0] == nullptr) {
    auto* open = reinterpret_cast<decltype(dlopen)*>(dlsym(RTLD_DEFAULT, "dlopen"));
    if (open == nullptr) return nullptr;
    libraries[0] = open(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    if (!__GLIBC_PREREQ(2, 34)) libraries[1] = open(LIBPTHREAD_SO, RTLD_LAZY | RTLD_NOLOAD);
  }
  for (void* library : libraries) {
    if (void* function = library != nullptr ? dlsym(library, name) : nullptr) return function;
  }
  dlerror();
  return nullptr;
}

}  // namespace tally
