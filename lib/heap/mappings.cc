#include "lib/heap/mappings.h"

#include <map>
#include <utility>

#include "lib/base/lock.h"
#include "lib/base/system.h"
#include "lib/heap/ledger.h"
#include "lib/heap/recorder.h"

namespace tally::heap::mappings {
namespace {

// Nodes for the table, set aside beforehand so that a change cannot fail half way.
class Nodes {
 public:
  static constexpr size_t kBytes = 80;

  // One change cuts a piece in two, and adds another.
  static bool Reserve() {
    while (free_ == nullptr || free_->next == nullptr) {
      void* node = stack_arena.Allocate(kBytes, alignof(Free));
      if (node == nullptr) return false;
      Put(node);
    }
    return true;
  }
  static void* Take() { return std::exchange(free_, free_->next); }
  static void Put(void* node) { free_ = new (node) Free{free_}; }

 private:
  struct Free {
    Free* next;
  };
  static inline constinit Free* free_ = nullptr;
};

// NOLINTBEGIN(readability-identifier-naming): The standard library's names.
template <typename T>
struct NodeAllocator {
  using value_type = T;
  NodeAllocator() = default;
  template <typename Other>
  explicit NodeAllocator(NodeAllocator<Other>) {}
  bool operator==(const NodeAllocator&) const = default;

  T* allocate(size_t) {
    static_assert(sizeof(T) <= Nodes::kBytes);
    return static_cast<T*>(Nodes::Take());
  }
  void deallocate(T* node, size_t) { Nodes::Put(node); }
};
// NOLINTEND(readability-identifier-naming)

// What is left of a mapping, or a part of that.
struct Piece {
  uintptr_t start;
  size_t first_size;
  Ticket added;
  StackId stack;
};

// By their ends.
using Table =
    std::map<uintptr_t, Piece, std::less<>, NodeAllocator<std::pair<const uintptr_t, Piece>>>;

constinit std::atomic<Ticket> next_ticket = 0;
constinit SignalSafeLock lock;
constinit Table* table = nullptr;  // Null while it changes, so a child of fork never sees that.

template <typename Change>
void ChangeTable(Change change) {
  const SignalSafeLock::Guard guard(lock);
  Table* held = std::exchange(table, nullptr);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (held == nullptr) held = NewForever<Table>();
  if (held == nullptr || !Nodes::Reserve() || !change(*held)) CountUnrecordedCall();
  std::atomic_thread_fence(std::memory_order_seq_cst);
  table = held;
}

bool CutOut(Table& pieces, Range range, Ticket ticket) {
  bool counted = true;
  for (auto next = pieces.upper_bound(range.start);
       next != pieces.end() && next->second.start < range.end;) {
    const auto at = next++;
    const auto [end, piece] = *at;
    if (piece.added >= ticket) continue;
    const Range cut = {std::max(piece.start, range.start), std::min(end, range.end)};
    const bool keeps_start = piece.start < cut.start, keeps_end = cut.end < end;
    if (keeps_end) {
      at->second.start = cut.end;
    } else {
      pieces.erase(at);
    }
    if (keeps_start) pieces.emplace(cut.start, piece);
    counted &= ledger::Cut(piece.stack, piece.first_size, cut.size(), keeps_start + keeps_end - 1);
  }
  return counted;
}

}  // namespace

void Clear() {
  ChangeTable([](Table& pieces) { return pieces.clear(), true; });
}

Ticket TakeTicket() { return next_ticket++; }

void Add(Range range, const void* caller) {
  if (!are_recorded || range.size() == 0) return;
  const KeepErrno keep_errno;
  const Stack* stack = UnwindAside(caller);
  ChangeTable([&](Table& pieces) {
    if (!CutOut(pieces, range, UINT64_MAX) || stack == nullptr) return false;
    if (!ledger::Add(stack->id, range.size())) return false;
    pieces.emplace(range.end, Piece{range.start, range.size(), TakeTicket(), stack->id});
    return true;
  });
}

void Remove(Range range, Ticket ticket) {
  if (!are_recorded || range.size() == 0) return;
  const KeepErrno keep_errno;
  ChangeTable([&](Table& pieces) { return CutOut(pieces, range, ticket); });
}

}  // namespace tally::heap::mappings
