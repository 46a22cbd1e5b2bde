#include "lib/leak/epochs.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "lib/alloc/core.h"
#include "lib/base/arena.h"
#include "lib/base/log.h"
#include "lib/base/mapped_vector.h"

namespace tally::leak {
namespace {

constexpr Epoch::Number kLastNumber = std::numeric_limits<Epoch::Number>::max();

[[noreturn]] void DieOfTooMany() {
  LogLine() << "Cannot make another HeapLeakChecker: there is no memory, or " << kLastNumber
            << " exist already";
  std::abort();
}

}  // namespace

constinit std::atomic<Epoch::Number> Epoch::latest_ = 0;
constinit Epoch::Record* Epoch::records_ = nullptr;

Epoch::Epoch() {
  alloc::LockAllocator();
  if (latest_ == kLastNumber) Renumber();
  record_ = records_;
  while (record_ != nullptr && record_->number != 0) record_ = record_->next;
  if (record_ == nullptr) record_ = records_ = NewForever<Record>(Number{0}, records_);
  if (record_ == nullptr || latest_ == kLastNumber) DieOfTooMany();
  record_->number = ++latest_;
  alloc::UnlockAllocator();
}

Epoch::~Epoch() {
  alloc::LockAllocator();
  record_->number = 0;
  alloc::UnlockAllocator();
}

// Only the order among living epochs matters, so each number becomes its rank among theirs.
void Epoch::Renumber() {
  MappedVector<Number> living;
  for (const Record* record = records_; record != nullptr; record = record->next) {
    if (record->number != 0) living.Push(record->number);
  }
  if (living.failed()) DieOfTooMany();
  std::ranges::sort(living);
  const auto rank = [&](Number number) {
    return static_cast<Number>(std::ranges::upper_bound(living, number) - living.begin());
  };
  heap::ForEachNotedBlock([&](const alloc::Block& block) {
    heap::Note::Update(block.note,
                       [&](heap::Note note) { return note.WithEpoch(rank(note.epoch())); });
  });
  for (Record* record = records_; record != nullptr; record = record->next) {
    record->number = rank(record->number);
  }
  latest_ = rank(kLastNumber);
}

}  // namespace tally::leak
