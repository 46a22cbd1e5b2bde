#include "lib/base/checkers.h"

#include "lib/base/api.h"

#if __has_include(<valgrind/helgrind.h>)
#include <valgrind/helgrind.h>
#else
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_STACK_REGISTER(start, end) 0
#define VALGRIND_STACK_DEREGISTER(id) (void)(id)
#define VALGRIND_DISABLE_ERROR_REPORTING
#define VALGRIND_ENABLE_ERROR_REPORTING
#define VALGRIND_HG_DISABLE_CHECKING(start, bytes) (void)(start), (void)(bytes)
#endif

// GCC's AddressSanitizer refuses to start behind a preloaded library, lest that hide its functions.
// Ours pass their calls on to it. A program's own definition of this comes first.
extern "C" TALLY_API __attribute__((weak)) const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}

namespace tally::valgrind {
namespace {

// Stacks are numbered in order.
unsigned TakeStackId() {
  const unsigned id = VALGRIND_STACK_REGISTER(1, 1);
  VALGRIND_STACK_DEREGISTER(id);
  return id;
}

// A change by an amount that is not known beforehand makes the caller's stack the current one.
[[gnu::noinline]] void MoveStackPointer() {
  volatile size_t bytes = 16;
  asm volatile("" : : "r"(__builtin_alloca(bytes)));
}

}  // namespace

NewStackHidden::NewStackHidden() : id_before_(TakeStackId()) {}

NewStackHidden::~NewStackHidden() {
  if (!IsRunning() || TakeStackId() != id_before_ + 2) return;
  const Unwatched unwatched;
  VALGRIND_STACK_DEREGISTER(id_before_ + 1);
  MoveStackPointer();
}

bool IsRunning() { return RUNNING_ON_VALGRIND != 0; }
void LookAway() { VALGRIND_DISABLE_ERROR_REPORTING; }
void LookBack() { VALGRIND_ENABLE_ERROR_REPORTING; }
void IgnoreRaces(const void* start, size_t bytes) { VALGRIND_HG_DISABLE_CHECKING(start, bytes); }

}  // namespace tally::valgrind
