// Finds the frame pointer of a blocked thread's function, which the kernel does not tell, and which
// no callee may have saved. It points at a record: the caller's frame pointer and a return address.
#pragma once

#include <algorithm>
#include <optional>

#include "lib/base/cpu_code.h"

namespace tally {

// `Memory` has these, which take any address:
//   optional<uintptr_t> Word(address)        of the stack
//   cpu::Instruction At(address)
//   optional<uintptr_t> CallBefore(address)  as CodeReader's

// What the function's prologue puts below its frame pointer. A call may have more there.
template <typename Memory>
size_t BytesBelowFramePointer(Memory& memory, uintptr_t function) {
  using Flow = cpu::Instruction::Flow;
  constexpr int kLongestPrologue = 64, kProbeStep = -4096;
  std::optional<int64_t> below;
  for (int count = 0; count < kLongestPrologue; ++count) {
    const cpu::Instruction step = memory.At(function);
    if (step.flow != Flow::kNext && step.flow != Flow::kBranch) break;
    function += step.size;
    for (const auto& move : std::span(step.moves).first(step.move_count)) {
      if (move.kind != cpu::Instruction::Move::kSum || move.base != cpu::kStackRegister) continue;
      if (move.reg == cpu::kFrameRegister && !below) below = move.offset;
      if (move.reg != cpu::kStackRegister || !below) continue;
      *below -= std::min(move.offset, 0);
      // After the room for the variables, a push is an argument of one call.
      if (step.move_count == 1 && move.offset != kProbeStep) return *below;
    }
  }
  return below.value_or(0);
}

// The prologue gives the place, unless the frame's size varies. Then old records may lie in
// between. `is_whole(record)` says whether a walk from there reaches the thread's first function.
template <typename Memory, typename Trial>
std::optional<uintptr_t> FindFrameRecord(Memory& memory, uintptr_t function, uintptr_t sp,
                                         const Trial& is_whole) {
  constexpr size_t kLargestFrame = 64 << 10;
  constexpr int kMostTrials = 16;
  const uintptr_t first = sp + BytesBelowFramePointer(memory, function);
  std::optional<uintptr_t> likely, unproven;
  int trials = 0;
  for (uintptr_t record = first; record < first + kLargestFrame; record += sizeof record) {
    const auto return_address = memory.Word(record + sizeof record);
    if (!return_address) break;
    const auto callee = memory.CallBefore(cpu::StripSignature(*return_address));
    if (!callee) continue;
    if (*callee == function && (record == first || is_whole(record))) return record;
    if (record == first) {
      if (is_whole(record)) return record;
      unproven = record;
    } else if (*callee == function) {
      if (!unproven) unproven = record;
    } else if (!likely && *callee == 0 && trials++ < kMostTrials && is_whole(record)) {
      likely = record;
    }
  }
  return likely ? likely : unproven;
}

}  // namespace tally
