#include "lib/heap/recorder.h"

#include <cstring>

#include "lib/alloc/core.h"
#include "lib/base/pages.h"
#include "lib/heap/ledger.h"
#include "lib/heap/stack_memo.h"

namespace tally::heap {
namespace {

constinit Annotator annotate_for_leaks = nullptr;
constinit std::atomic<uint64_t> unrecorded = 0;

void RecordAllocation(const alloc::Block& block, const alloc::Allocation& allocation) {
  const StackId stack = block.note != nullptr ? IdentifyStack(allocation.caller) : 0;
  if (stack == 0) [[unlikely]] {
    if (block.note != nullptr) Note::Erase(block.note);
    ++unrecorded;
    return;
  }
  Note note(block, allocation, stack);
  if (annotate_for_leaks != nullptr) note = annotate_for_leaks(note, allocation);
  if (ledger::IsOpen()) {
    if (ledger::Add(stack, allocation.size)) [[likely]] {
      note = note.With(Note::kCounted);
    } else {
      ++unrecorded;
    }
  }
  note.Store(block.note);
}

void RecordFree(const alloc::Block& block, const void*) {
  const Note note = Note::Load(block.note);
  if (!note) return;
  Note::Erase(block.note);
  if (note.HasAny(Note::kCounted) && ledger::IsOpen() &&
      !ledger::Remove(note.stack(), note.Contents(block).size())) [[unlikely]] {
    ++unrecorded;
  }
}

// A front that hands out part of a block fills freed memory itself.
void Wipe(const alloc::Block& block, const void* pointer) {
  if (pointer != block.start) return;
  if (block.size <= alloc::kMaxSmallSize ||
      !DiscardPages(reinterpret_cast<uintptr_t>(block.start), block.size)) {
    std::memset(block.start, 0, block.size);
  }
}

constexpr alloc::Observer kForProfile = {RecordAllocation, RecordFree};
constexpr alloc::Observer kForLeaks = {RecordAllocation, RecordFree, Wipe};

}  // namespace

void UpdateRecording() {
  if (annotate_for_leaks != nullptr) return;
  alloc::LockAllocator();  // So that the last of two racing calls has seen the last change.
  alloc::SetCallObserver(ledger::IsOpen() ? &kForProfile : nullptr);
  alloc::UnlockAllocator();
}

void ForgetCountedBlocks() {
  alloc::LockAllocator();
  if (!ledger::IsOpen()) {
    ForEachNotedBlock([](const alloc::Block& block) {
      Note::Update(block.note, [](Note note) { return note.Without(Note::kCounted); });
    });
  }
  alloc::UnlockAllocator();
}

void RecordForLeakChecks(Annotator annotate) {
  annotate_for_leaks = annotate;
  alloc::SetCallObserver(&kForLeaks);
}

uint64_t UnrecordedCalls() { return unrecorded; }

}  // namespace tally::heap
