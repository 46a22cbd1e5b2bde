#pragma once

#include <optional>

#include "lib/base/file.h"
#include "lib/base/memory.h"

namespace tally {

// Asks the kernel which pages of this process have ever been used. Async-signal-safe.
class PageUse {
 public:
  // True also if the kernel does not say.
  bool IsTouched(uintptr_t address);

  // True if it is touched and known to be this process's own copy, not the page of a file.
  bool IsPrivateCopy(uintptr_t address);

  // The first page from `page` on that is touched, or else an address from `end` on. From Linux
  // 6.7 it takes no longer for more pages.
  uintptr_t NextTouched(uintptr_t page, uintptr_t end);

  // Of so many pages from `start`; none if the kernel does not say.
  size_t CountResident(uintptr_t start, size_t pages);

 private:
  std::optional<uint64_t> EntryOf(uintptr_t address);
  uintptr_t SearchInKernel(uintptr_t page, uintptr_t end);
  uintptr_t SearchInEntries(uintptr_t page, uintptr_t end) const;

  std::optional<InputFile> map_;
  uint64_t entries_[64] = {};
  uintptr_t first_page_ = 0;
  size_t count_ = 0;
};

}  // namespace tally
