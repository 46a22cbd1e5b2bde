#include "lib/sampler/wall_stack.h"

#include <algorithm>

#include "lib/base/readable.h"
#include "lib/unwind/frame_row.h"

namespace tally {
namespace {

uintptr_t CallIn(const MachineFrame& frame) {
  const Module* module = FindModule(frame.site);
  FrameRow row;
  if (frame.returns_to == 0 || module == nullptr || !ReadFrameRow(*module, frame.site - 1, row)) {
    return frame.site;
  }
  const auto is_inside = [&](uintptr_t address) {
    return address > row.function_start && address <= row.function_end;
  };
  if (is_inside(frame.returns_to)) return frame.returns_to;
  // Code without hooks lies between this function and its callee.
  const uintptr_t pushed = LastReturnAddress(frame.sp);
  return is_inside(pushed) ? pushed : frame.site;
}

}  // namespace

uintptr_t LastReturnAddress(uintptr_t sp) {
  if (cpu::kLinkRegister >= 0) return 0;
  // The thread may end at any moment, and its stack with it.
  uintptr_t word = 0;
  CopyIfReadable(sp - sizeof word, &word, sizeof word);
  return word;
}

void MakeWallStack(std::span<const MachineFrame> frames, uintptr_t* out) {
  std::transform(frames.begin(), frames.end(), out, CallIn);
  --out[0];  // The first address of a sample is inside its instruction.
}

}  // namespace tally
