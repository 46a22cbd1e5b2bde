#include "lib/heap/recorder.h"

#include <cstring>

#include "lib/alloc/core.h"
#include "lib/base/memory_reserve.h"
#include "lib/base/pages.h"
#include "lib/heap/ledger.h"
#include "lib/heap/stack_memo.h"

namespace tally::heap {
namespace {

constinit Annotator annotate_for_leaks = nullptr;
constinit std::atomic<uint64_t> unrecorded = 0;
constinit Relaxed<bool> counts_blocks;

// The thread's latest block, until it allocates again.
constinit thread_local struct {
  uintptr_t complement;  // So that it is no pointer to a leak check.
  StackId stack;         // Another thread may have freed the block, and got its address again.
  ledger::Life life;
} newest = {};

// Records must not be lost when the program runs out of memory, or leaks could not be checked.
template <typename Attempt>
[[gnu::noinline, gnu::cold]] auto RetryWithReserve(Attempt attempt) {
  const memory_reserve::Access reserve;
  const auto result = attempt();
  if (!result) CountUnrecordedCall();
  return result;
}

void RecordAllocation(const alloc::Block& block, const alloc::Allocation& allocation) {
  if (block.note == nullptr) [[unlikely]] {
    return CountUnrecordedCall();
  }
  StackId stack = IdentifyStack(allocation.caller);
  if (stack == 0) [[unlikely]] {
    stack = RetryWithReserve([caller = allocation.caller] { return IdentifyStack(caller); });
    if (stack == 0) return Note::Erase(block.note);
  }
  Note note(block, allocation, stack);
  if (annotate_for_leaks != nullptr) note = annotate_for_leaks(note, allocation);
  if (ledger::IsOpen() && counts_blocks) {
    const auto add = [stack, size = allocation.size] { return ledger::Add(stack, size); };
    if (add() || RetryWithReserve(add)) note = note.With(Note::kCounted);
    newest = {~reinterpret_cast<uintptr_t>(block.start), stack, ledger::Life::kImmediate};
  }
  note.Store(block.note);
}

void RecordFree(const alloc::Block& block, const void*) {
  const Note note = Note::Load(block.note);
  const bool is_newest = newest.complement == ~reinterpret_cast<uintptr_t>(block.start) &&
                         newest.stack == note.stack();
  const ledger::Life life = is_newest ? newest.life : ledger::Life::kLong;
  newest.life = ledger::Life::kTemporary;
  if (is_newest) newest.complement = 0;
  if (!note) return;
  Note::Erase(block.note);
  if (!note.HasAny(Note::kCounted) || !ledger::IsOpen()) return;
  const auto remove = [stack = note.stack(), size = note.Contents(block).size(), life] {
    return ledger::Remove(stack, size, life);
  };
  if (!remove()) RetryWithReserve(remove);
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

void CountBlocks(bool wanted) { counts_blocks = wanted; }

void UpdateRecording() {
  if (annotate_for_leaks != nullptr) return;
  alloc::LockAllocator();  // So that the last of two racing calls has seen the last change.
  alloc::SetCallObserver(ledger::IsOpen() && counts_blocks ? &kForProfile : nullptr);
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

void CountUnrecordedCall() { ++unrecorded; }
uint64_t UnrecordedCalls() { return unrecorded; }

}  // namespace tally::heap
