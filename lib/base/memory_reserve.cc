#include "lib/base/memory_reserve.h"

#include <algorithm>
#include <atomic>
#include <iterator>

#include "lib/base/sparse_pages.h"
#include "lib/base/system.h"

namespace tally::memory_reserve {
namespace {

constexpr ptrdiff_t kPieceBytes = 4 << 20;

// Writing takes totals, an index and a growing buffer, each about as large as what was recorded.
constexpr ptrdiff_t kBytesForEachCovered = 3;

constinit std::atomic<bool> kept = false;
constinit std::atomic<ptrdiff_t> covered = 0;
constinit std::atomic<void*> pieces[1024] = {};
constinit std::atomic<ptrdiff_t> piece_count = 0;
constinit thread_local int accesses = 0;

bool Store(void* piece) {
  for (auto& slot : pieces) {
    void* none = nullptr;
    if (slot.compare_exchange_strong(none, piece)) return true;
  }
  return false;
}

void Fill() {
  if (!kept || accesses != 0) return;
  const KeepErrno keep_errno;
  while (piece_count <
         std::min<ptrdiff_t>(1 + covered * kBytesForEachCovered / kPieceBytes, std::size(pieces))) {
    void* piece = MapSparsePages(kPieceBytes);
    if (piece == nullptr) return;
    if (!Store(piece)) return UnmapSparsePages(piece, kPieceBytes);
    ++piece_count;
  }
}

}  // namespace

void Keep() {
  kept = true;
  Fill();
}

void Cover(ptrdiff_t bytes) {
  covered += bytes;
  if (bytes > 0) Fill();
}

Access::Access() { ++accesses; }

Access::~Access() {
  --accesses;
  Fill();
}

bool HasAccess() { return accesses != 0; }

void List(MappedVector<Range>& ranges) {
  for (const auto& slot : pieces) {
    if (const void* piece = slot) ranges.Push(Range::Of(piece, kPieceBytes));
  }
}

bool GiveUpPiece() {
  if (accesses == 0) return false;
  for (auto& slot : pieces) {
    if (void* piece = slot.exchange(nullptr)) {
      --piece_count;
      UnmapSparsePages(piece, kPieceBytes);
      return true;
    }
  }
  return false;
}

}  // namespace tally::memory_reserve
