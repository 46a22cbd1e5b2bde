#include "lib/heap/stack_table.h"

#include <algorithm>

#include "lib/base/hash.h"
#include "lib/base/hash_trie.h"
#include "lib/base/readable.h"
#include "lib/base/system.h"
#include "lib/unwind/cursor.h"
#include "lib/unwind/stack_trace.h"

namespace tally::heap {
namespace {

constexpr StackId kIdLimit = 1 << kStackIdBits;
constexpr StackId kIdsForCallers = 1 << 17;

// What the program's stack, which may be a small one, is asked to hold.
constexpr size_t kUsualDepth = 128;

constinit HashTrie<Stack, 16> stacks;
constinit ByStack<std::atomic<const Stack*>> stacks_by_id;
constinit std::atomic<StackId> next_id = 1;
constinit std::atomic<uint64_t> reduced_to_caller = 0;

using Frames = std::span<const uintptr_t>;

bool Equals(const Stack& stack, Frames frames) {
  if (stack.depth != frames.size()) return false;
  bool equal = true;
  const uintptr_t* next = frames.data();
  stack.ForEachFrame([&](uintptr_t frame) { equal &= frame == *next++; });
  return equal;
}

uint64_t Hash(Frames frames) { return HashBytes(frames.data(), frames.size_bytes()); }

const Stack* Find(Frames frames) {
  return stacks.Find(Hash(frames), [&](const Stack& known) { return Equals(known, frames); });
}

const Stack* Add(Frames frames, const Stack* outer) {
  const StackId id = next_id < kIdLimit ? next_id++ : kIdLimit;
  auto* slot = id < kIdLimit ? stacks_by_id.Make(id) : nullptr;
  if (slot == nullptr) return nullptr;
  const Frames own = frames.first(Stack::OwnFramesAt(frames.size()));
  void* memory = stack_arena.Allocate(sizeof(Stack) + own.size_bytes(), alignof(Stack));
  if (memory == nullptr) return nullptr;
  auto* fresh =
      new (memory) Stack{Hash(frames), {}, outer, id, static_cast<uint32_t>(frames.size())};
  std::ranges::copy(own, reinterpret_cast<uintptr_t*>(fresh + 1));
  *slot = fresh;
  const auto matches = [&](const Stack& known) { return Equals(known, frames); };
  return stacks.FindOrAdd(fresh->hash, matches, fresh);
}

}  // namespace

const Stack* Intern(std::span<uintptr_t> frames) {
  StabilizeReturnAddresses(frames);
  if (frames.size() > 1 && next_id > kIdLimit - kIdsForCallers && Find(frames) == nullptr) {
    frames = frames.first(1);
    ++reduced_to_caller;
  }
  const Stack* stack = nullptr;
  size_t depth = frames.size();
  while (depth > 0 && (stack = Find(frames.last(depth))) == nullptr) {
    depth -= Stack::OwnFramesAt(depth);
  }
  while (depth < frames.size()) {
    depth = std::min(depth + Stack::kMostOwnFrames, frames.size());
    stack = Add(frames.last(depth), stack);
    if (stack == nullptr) break;
  }
  return stack;
}

[[gnu::noinline]] static const Stack* UnwindInPlace(const void* caller) {
  const KeepErrno keep_errno;
  uintptr_t frames[kUsualDepth];
  frames[0] = reinterpret_cast<uintptr_t>(caller);

  size_t skip = 0;
  for (Cursor cursor(cpu::Here()); cursor.pc() != frames[0]; ++skip) {
    if (skip == kMostFramesOfAllocator || cursor.Next() != Cursor::Step::kCaller) {
      return Intern({frames, 1});
    }
  }
  const size_t depth = CaptureStack(frames, skip);
  if (depth < kUsualDepth) return Intern({frames, std::max<size_t>(depth, 1)});

  auto* deep = static_cast<uintptr_t*>(MapPages(kMaxDepth * sizeof(uintptr_t)));
  if (deep == nullptr) return nullptr;
  const Stack* stack = Intern({deep, CaptureStack({deep, kMaxDepth}, skip)});
  UnmapPages(deep, kMaxDepth * sizeof(uintptr_t));
  return stack;
}

// The other methods either need little stack, or cannot start from saved registers.
const Stack* UnwindFrom(const void* caller) {
  const uintptr_t sp = cpu::Here().sp;
  const bool may_be_small = !OwnStack::Reaching(sp).Contains(sp) && UsesCallFrameInformation();
  return may_be_small ? UnwindAside(caller) : UnwindInPlace(caller);
}

uint64_t StacksReducedToCaller() { return reduced_to_caller; }

StackId EndOfStackIds() { return std::min(next_id.load(), kIdLimit); }

const Stack* FindStack(StackId id) {
  const auto* slot = stacks_by_id.Find(id);
  return slot != nullptr ? slot->load() : nullptr;
}

}  // namespace tally::heap
