// Tells the blocks that were allocated after a checker was made from those before. Thread-safe.
#pragma once

#include "lib/heap/note.h"

namespace tally::leak {

// A block's note holds the number of the latest Epoch that had begun when it was allocated.
class Epoch {
 public:
  using Number = heap::Note::Epoch;

  Epoch();
  Epoch(const Epoch&) = delete;
  ~Epoch();

  static Number Latest() { return latest_.load(std::memory_order_relaxed); }

  // Numbers are reused, so the allocator must be locked.
  bool Includes(heap::Note note) const { return note.epoch() >= record_->number; }

 private:
  // Kept apart from the Epoch, which longjmp may abandon on a stack. Under the allocator's lock.
  struct Record {
    Number number;  // 0 if the record is free.
    Record* next;
  };

  static void Renumber();

  static constinit std::atomic<Number> latest_;
  static constinit Record* records_;

  Record* record_;
};

}  // namespace tally::leak
