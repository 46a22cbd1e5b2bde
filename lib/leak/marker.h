// Follows pointers from block to block, and marks those that it reaches in their notes.
// The allocator must be locked and the other threads stopped. Makes no call of malloc.
#pragma once

#include <optional>

#include "lib/base/mapped_vector.h"
#include "lib/base/memory_map.h"
#include "lib/base/pointer_set.h"
#include "lib/base/touched_pages.h"
#include "lib/heap/note.h"
#include "lib/leak/settings.h"

namespace tally::leak {

class Marker {
 public:
  Marker(const Rules& rules, const MemoryMap& map);
  Marker(const Marker&) = delete;
  ~Marker() { unnoted_.Clear(); }

  // Each of these marks with Note::kReached all that can be reached from its argument.
  void FromMemory(Range readable);
  void FromRegister(uintptr_t value);  // However deep into its block it points.
  void FromBlock(const alloc::Block& block);

  // Marks the block around `address` and the blocks that it points to, but no further.
  void TableAndEntries(uintptr_t address);

  // Marks with Note::kIndirect the unreached blocks that a leaked one leads to, itself excepted.
  // Called for every leak that has no such mark yet, it leaves one direct leak in each lost cycle.
  void FromLeak(const alloc::Block& block);

  // True if memory ran out, and marks are missing.
  bool failed() const { return failed_; }

 private:
  void Scan(Range readable);
  void ScanBlock(Range contents);
  void ScanProtected(Range part);
  void Consider(uintptr_t value, size_t max_offset);
  void ConsiderUnnoted(const alloc::Block& block);
  void ConsiderEmptyArray(uintptr_t value);
  void Mark(const alloc::Block& block, heap::Note note);
  bool Postpone(Range contents);
  void Drain();

  const Rules rules_;
  Range heap_;  // Holds every block, and maybe more.
  bool heap_has_holes_ = false;
  PageUse pages_;
  std::optional<InputFile> own_memory_;

  heap::Note::Flag mark_ = heap::Note::kReached;
  const void* leader_ = nullptr;
  MappedVector<Range> pending_;  // Contents of marked blocks, still to be scanned.
  bool has_deferred_ = false;
  PointerSet<char> unnoted_;
  bool failed_ = false;
};

}  // namespace tally::leak
