// The functions that -finstrument-functions calls.
#pragma once

#include <cstdint>
#include <span>

#include "lib/base/cpu.h"

namespace tally::hooks {

// While no profile is running, the hooks only keep the shadow stack. They begin by counting, since
// other libraries' constructors run before ours has read CPUPROFILE.
void SetCounting(bool counting);

// Stands for the exit hooks that are skipped by a longjmp which restores these registers.
void NoteJump(const cpu::Registers& target);

// Whether a sample with this stack (an instruction, then return addresses) is the hooks' own time.
bool IsOverhead(std::span<const uintptr_t> stack);

}  // namespace tally::hooks
