// longjmp skips exit hooks. A stack walk would find most of the frames that it abandons, but not
// those inlined in the function where it lands.
#undef _FORTIFY_SOURCE  // It would rename the functions defined here.
#include <csetjmp>

#include "lib/base/cpu.h"
#include "lib/base/next_symbol.h"
#include "lib/calls/hooks.h"
#include "lib/profiler/wrappers.h"

// Only in the static C library.
extern "C" [[gnu::weak]] void __libc_siglongjmp(__jmp_buf_tag*, int);

namespace tally {
namespace {

using NextJump = NextSymbol<void(__jmp_buf_tag*, int)>;

// In glibc longjmp, _longjmp and siglongjmp are one function.
constinit NextJump next_jump("siglongjmp", __libc_siglongjmp);
constinit NextJump next_checked_jump("__longjmp_chk", __libc_siglongjmp);

[[noreturn]] void Jump(NextJump& next, __jmp_buf_tag* buffer, int value) {
  hooks::NoteJump(cpu::FromJumpBuffer(*buffer));
  next.get()(buffer, value);
  __builtin_unreachable();
}

}  // namespace

void PrepareJumpWrappers() {
  next_jump.get();
  next_checked_jump.get();
}

}  // namespace tally

using namespace tally;

TALLY_WRAPPER void longjmp(jmp_buf buffer, int value) noexcept { Jump(next_jump, buffer, value); }
TALLY_WRAPPER void _longjmp(jmp_buf buffer, int value) noexcept { Jump(next_jump, buffer, value); }

TALLY_WRAPPER void siglongjmp(sigjmp_buf buffer, int value) noexcept {
  Jump(next_jump, buffer, value);
}

TALLY_WRAPPER void __longjmp_chk(jmp_buf buffer, int value) noexcept {
  Jump(next_checked_jump, buffer, value);
}
