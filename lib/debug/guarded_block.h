#pragma once

#include <string_view>

#include "lib/alloc/inset.h"
#include "lib/alloc/request.h"

namespace tally::debug {

// The header of a block, which is laid out as:
//
//   header | padding | guard | the program's bytes | guard, or the gap before a fence | fence
//
// A fence is a page that faults. Every check reports what it finds, and aborts.
class GuardedBlock {
 public:
  // Null if there is no memory.
  static GuardedBlock* Make(const alloc::Request& request, bool fenced, bool sampled);

  // Checks that the program may use this pointer, and that the guards are whole.
  static GuardedBlock& Of(const void* pointer);

  // For a block of the allocator's, which may be free or half made. The allocator must be locked.
  bool IsInUse() const;

  void CheckGuards() const;
  void CheckReleaseBy(alloc::Family family, size_t stated_size) const;

  // Fills it, so that a later write can be told.
  void MarkFreed();
  void CheckHeader() const;
  void CheckUntouched() const;

  // Gives it back to the allocator.
  void Release();

  char* contents() const { return start() + inset_.offset; }
  size_t size() const { return inset_.size; }
  size_t footprint() const { return inset_.offset + inset_.size + tail_size_; }

  // The queue of freed blocks is linked through them.
  GuardedBlock* next() const { return next_; }
  void set_next(GuardedBlock* next);

 private:
  char* start() const { return reinterpret_cast<char*>(const_cast<GuardedBlock*>(this)); }
  char* tail() const { return contents() + size(); }
  uint64_t Seal() const;
  bool HasWholeFront() const;
  bool HasWholeTail() const;
  [[noreturn]] void Die(std::string_view before, std::string_view after) const;

  alloc::Inset inset_;
  const void* allocator_;  // The return address of the call that made it.
  GuardedBlock* next_;
  uint32_t tail_size_;
  alloc::Family family_;
  bool fenced_;
  bool freed_;
  uint64_t seal_;  // A hash of the rest.
};

}  // namespace tally::debug
