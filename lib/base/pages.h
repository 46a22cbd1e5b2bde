// The system calls that a heap needs beyond memory.h. All of them keep errno.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tally {

inline constexpr size_t kHugePageSize = size_t{2} << 20;

// False where pages are larger than 4 KiB: the kernel's huge ones then have 32 or 512 MiB.
bool KernelHasOurHugePageSize();

// A randomised address, aligned to a huge page, with much unused address space above it.
uintptr_t RoomyAddress();

// Maps zeroed memory at a multiple of `alignment`: at `wish` if that is free. Returns 0 if the
// system refuses. Unlike MapPages it is subject to the overcommit check, so absurd sizes fail.
uintptr_t MapHeapPages(uintptr_t wish, size_t bytes, size_t alignment);

// Gives the memory back and keeps the addresses, which then read as zeros. False for locked memory.
bool DiscardPages(uintptr_t start, size_t bytes);

void AdviseHugePages(uintptr_t start, size_t bytes, bool wanted);

// Makes huge pages of memory that is already in use, if the kernel can (Linux 6.1 and later).
void CollapsePages(uintptr_t start, size_t bytes);

// For up to 1 MiB. False for memory that is not mapped.
bool IsMostlyResident(uintptr_t start, size_t bytes);

// False if the system refuses.
bool ProtectPage(void* page, bool accessible);

}  // namespace tally
