#include "lib/unwind/stack_trace.h"

#include <algorithm>

#include "lib/base/environment.h"
#include "lib/base/log.h"
#include "lib/unwind/libunwind_walk.h"
#include "lib/unwind/tolerant_cursor.h"

// Defined by libprofiler, which may be another library in this process, or absent.
extern "C" [[gnu::weak, gnu::visibility("default")]] size_t tallyprof_shadow_stack(uintptr_t* out,
                                                                                   size_t capacity);

namespace tally {
namespace {

enum class Method { kCallFrameInformation, kFramePointers, kLibunwind, kShadowStack };

constinit Method method = Method::kCallFrameInformation;

constexpr bool kHasFramePointers = TALLY_FRAME_POINTERS;

// Writes the frames from the cursor's own outwards.
template <TolerantCursor::Step (TolerantCursor::*kNext)()>
[[gnu::always_inline]] inline size_t Walk(TolerantCursor& cursor, std::span<uintptr_t> out,
                                          size_t skip, int* sizes) {
  const auto advance = [&] { return (cursor.*kNext)() <= TolerantCursor::Step::kInterrupted; };
  for (; skip > 0; --skip) {
    if (!advance()) return 0;
  }
  size_t depth = 0;
  for (bool more = true; more && depth < out.size(); ++depth) {
    const uintptr_t sp = cursor.sp();
    out[depth] = cursor.pc();
    more = advance();
    if (sizes != nullptr) sizes[depth] = more ? static_cast<int>(cursor.sp() - sp) : 0;
  }
  return depth;
}

// The shadow stack has only instrumented functions, so the innermost frame comes from the cursor.
size_t WalkShadowStack(TolerantCursor& cursor, std::span<uintptr_t> out, size_t skip) {
  if (Walk<&TolerantCursor::Next>(cursor, out.first(1), skip, nullptr) == 0) return 0;
  return 1 + tallyprof_shadow_stack(out.data() + 1, out.size() - 1);
}

[[gnu::always_inline]] inline size_t Capture(TolerantCursor&& cursor, const ucontext_t* context,
                                             std::span<uintptr_t> out, size_t skip, int* sizes) {
  if (method == Method::kCallFrameInformation || out.empty() ||
      (method == Method::kLibunwind && !MayWalkWithLibunwind())) [[likely]] {
    return Walk<&TolerantCursor::Next>(cursor, out, skip, sizes);
  }
  if (method == Method::kFramePointers) {
    return Walk<&TolerantCursor::NextByFramePointer>(cursor, out, skip, sizes);
  }
  const size_t depth = method == Method::kLibunwind ? WalkWithLibunwind(context, out, skip)
                                                    : WalkShadowStack(cursor, out, skip);
  if (sizes != nullptr) std::fill_n(sizes, depth, 0);
  return depth;
}

}  // namespace

void ChooseStackMethod() {
  constexpr std::string_view kVariable = "TCMALLOC_STACKTRACE_METHOD";
  const std::string_view name = GetTrimmedVariable(kVariable);
  const auto is = [&](std::string_view known) { return VariableIs(kVariable, known); };
  std::string_view problem;
  if (is("frame_pointers") || is("generic_fp") || is("generic_fp_unsafe") || is("x86")) {
    if (kHasFramePointers) method = Method::kFramePointers;
    problem = "needs a build with --enable-frame-pointers";
  } else if (is("libunwind")) {
    if (LoadLibunwind()) method = Method::kLibunwind;
    problem = "needs a build with --enable-libunwind, and libunwind.so.8";
  } else if (is("shadow")) {
    if (tallyprof_shadow_stack != nullptr) method = Method::kShadowStack;
    problem = "needs libprofiler";
  } else if (!name.empty() && !is("cfi") && !is("libgcc") && !is("generic")) {
    problem = "is not cfi, frame_pointers, libunwind or shadow";
  }
  if (method == Method::kCallFrameInformation && !problem.empty()) {
    LogLine() << "tallyprof: TCMALLOC_STACKTRACE_METHOD=" << name << ' ' << problem
              << "; using cfi";
  }
}

bool UsesCallFrameInformation() { return method == Method::kCallFrameInformation; }

[[gnu::noinline]] size_t CaptureStack(std::span<uintptr_t> out, size_t skip, int* sizes) {
  size_t depth = Capture(TolerantCursor(cpu::Here()), nullptr, out, skip + 1, sizes);
  asm("" : "+r"(depth));  // No tail call: the walk starts in this frame.
  return depth;
}

size_t CaptureInterruptedStack(const ucontext_t& context, std::span<uintptr_t> out, int* sizes) {
  return Capture(TolerantCursor(context), &context, out, 0, sizes);
}

}  // namespace tally
