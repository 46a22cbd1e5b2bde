// The program's own mappings in a heap profile: HEAP_PROFILE_MMAP. Thread-safe.
#pragma once

#include <cstdint>

#include "lib/base/range.h"
#include "lib/base/relaxed.h"

namespace tally::heap::mappings {

// Both are off unless a profile is being taken.
inline constinit Relaxed<bool> are_recorded;
inline constinit Relaxed<bool> are_logged;

// Forgets those of an earlier profile.
void Clear();

// Take one before the call that unmaps: another thread may map the addresses again at once.
using Ticket = uint64_t;
Ticket TakeTicket();

// Counts the range as one block, in place of any that it overlaps.
void Add(Range range, const void* caller);

// Takes the range out of the blocks that were added before the ticket was taken.
void Remove(Range range, Ticket ticket);

}  // namespace tally::heap::mappings
