// Works out a frame's row from its code: follows the instructions to a return, and notes where
// that finds the return address and the caller's registers. Async-signal-safe.
#pragma once

#include "lib/unwind/frame_row.h"

namespace tally {

// Enough for unrolled ciphers, and few enough that a sample stays short.
inline constexpr int kInstructionBudget = 8192;

// Fills a fresh row for the frame that will go on at `pc`. Each instruction takes one from
// `budget`. False if no return is found. The answer may be wrong, so check where it leads.
bool InferFrameRow(uintptr_t pc, bool interrupted, int& budget, FrameRow& row);

}  // namespace tally
