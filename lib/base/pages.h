// The system calls that a heap needs beyond memory.h. They keep errno unless they say not.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>

namespace tally {

inline constexpr size_t kHugePageSize = size_t{2} << 20;

// False where pages are larger than 4 KiB: the kernel's huge ones then have 32 or 512 MiB.
bool KernelHasOurHugePageSize();

// Whether all memory gets huge pages unless it refuses them, and so glibc's heap does.
bool AreHugePagesTheDefault();

// A randomised address, aligned to a huge page, with much unused address space above it.
uintptr_t RoomyAddress();

// Maps zeroed memory at a multiple of `alignment`: at `wish` if that is free. Returns 0 if the
// system refuses. Unlike MapPages it is subject to the overcommit check, so absurd sizes fail.
uintptr_t MapHeapPages(uintptr_t wish, size_t bytes, size_t alignment);

// Gives the memory back and keeps the addresses, which then read as zeros. False for locked memory.
bool DiscardPages(uintptr_t start, size_t bytes);

// Puts the pages at `from` in place of those at `to`, and leaves zeros behind. The advice on huge
// pages is lost for both. False if nothing was done: before Linux 5.7, for locked memory, and
// perhaps where `from` is several mappings.
bool MovePages(uintptr_t from, uintptr_t to, size_t bytes);

void AdviseHugePages(uintptr_t start, size_t bytes, bool wanted);

// Makes huge pages of memory that is already in use, if the kernel can (Linux 6.1 and later).
void CollapsePages(uintptr_t start, size_t bytes);

// For up to 1 MiB. False for memory that is not mapped.
bool IsMostlyResident(uintptr_t start, size_t bytes);

// As mmap, munmap and mremap, errno included. The last always takes a fifth argument.
void* MapInKernel(void* wish, size_t bytes, int access, int flags, int file, off_t offset);
int UnmapInKernel(void* start, size_t bytes);
void* RemapInKernel(void* start, size_t bytes, size_t new_bytes, int flags, ...);

// False if the system refuses.
bool ProtectPage(void* page, bool accessible);

}  // namespace tally
