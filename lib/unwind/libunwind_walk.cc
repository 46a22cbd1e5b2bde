#include "lib/unwind/libunwind_walk.h"

#if TALLY_LIBUNWIND

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>

#include "lib/base/call_filter.h"
#include "lib/base/lock.h"
#include "lib/base/system.h"

// libunwind's names are macros for symbols that include the CPU's name.
#define TALLY_QUOTE(symbol) #symbol
#define TALLY_SYMBOL_OF(function) TALLY_QUOTE(function)

namespace tally {
namespace {

constinit decltype(&unw_init_local2) start_walk = nullptr;
constinit decltype(&unw_step) step = nullptr;
constinit decltype(&unw_get_reg) get_register = nullptr;

template <typename Function>
bool Load(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

}  // namespace

bool LoadLibunwind() {
  MayWalkWithLibunwind();  // The answer serves all threads if it is found before there are any.
  void* library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
  return library != nullptr && Load(library, TALLY_SYMBOL_OF(unw_init_local2), start_walk) &&
         Load(library, TALLY_SYMBOL_OF(unw_step), step) &&
         Load(library, TALLY_SYMBOL_OF(unw_get_reg), get_register);
}

// Its older releases check addresses with mincore.
bool MayWalkWithLibunwind() { return MayCall(FilteredCall::kMincore); }

[[gnu::noinline]] size_t WalkWithLibunwind(const ucontext_t* context, std::span<uintptr_t> out,
                                           size_t skip) {
  const KeepErrno keep_errno;
  const SignalsBlocked blocked;  // A sample taken inside libunwind would wait for its own lock.
  ucontext_t here;
  if (context == nullptr) {
    getcontext(&here);
    ++skip;
  }
  auto* start =
      reinterpret_cast<unw_context_t*>(context ? const_cast<ucontext_t*>(context) : &here);
  unw_cursor_t cursor;
  if (start_walk(&cursor, start, context != nullptr ? UNW_INIT_SIGNAL_FRAME : 0) != 0) return 0;
  size_t depth = 0;
  do {
    unw_word_t pc;
    if (get_register(&cursor, UNW_REG_IP, &pc) != 0) break;
    if (skip > 0) {
      --skip;
    } else {
      out[depth++] = pc;
    }
  } while (depth < out.size() && step(&cursor) > 0);
  return depth;
}

}  // namespace tally

#else

namespace tally {

bool LoadLibunwind() { return false; }
bool MayWalkWithLibunwind() { return false; }
size_t WalkWithLibunwind(const ucontext_t*, std::span<uintptr_t>, size_t) { return 0; }

}  // namespace tally

#endif
