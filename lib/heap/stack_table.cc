#include "lib/heap/stack_table.h"

#include <algorithm>

#include "lib/base/arena.h"
#include "lib/base/hash.h"
#include "lib/base/system.h"
#include "lib/heap/hash_trie.h"
#include "lib/unwind/cursor.h"
#include "lib/unwind/stack_trace.h"

namespace tally::heap {
namespace {

constexpr StackId kIdLimit = 1 << kStackIdBits;

// What the program's stack, which may be a small one, is asked to hold.
constexpr size_t kUsualDepth = 128;

// The most frames between UnwindFrom and the program's.
constexpr size_t kOwnFrames = 16;

constinit HashTrie<Stack, 14> stacks;
constinit ByStack<std::atomic<const Stack*>> stacks_by_id;
constinit std::atomic<StackId> next_id = 1;

void MakeStable(std::span<uintptr_t> frames) {
  const Module* module = nullptr;
  for (uintptr_t& frame : frames) {
    if (module == nullptr || frame <= module->start || frame > module->end) {
      module = FindModule(frame - 1);
    }
    if (module != nullptr) frame += module->stable_shift;
  }
}

const Stack* Intern(std::span<uintptr_t> frames) {
  const uintptr_t innermost = frames[0];
  MakeStable(frames);
  const uint64_t hash = HashBytes(frames.data(), frames.size_bytes());
  const auto matches = [&](const Stack& known) {
    return std::ranges::equal(known.frames(), frames);
  };
  if (const Stack* known = stacks.Find(hash, matches)) return known;

  const StackId id = next_id < kIdLimit ? next_id++ : kIdLimit;
  auto* slot = id < kIdLimit ? stacks_by_id.Make(id) : nullptr;
  if (slot == nullptr) return nullptr;
  void* memory = AllocateForever(sizeof(Stack) + frames.size_bytes(), alignof(Stack));
  if (memory == nullptr) return nullptr;
  auto* fresh = new (memory)
      Stack{hash, {}, FindModule(innermost - 1), id, static_cast<uint32_t>(frames.size())};
  std::ranges::copy(frames, reinterpret_cast<uintptr_t*>(fresh + 1));
  *slot = fresh;
  return stacks.FindOrAdd(hash, matches, fresh);
}

}  // namespace

[[gnu::noinline]] const Stack* UnwindFrom(const void* caller) {
  const KeepErrno keep_errno;
  uintptr_t frames[kUsualDepth];
  frames[0] = reinterpret_cast<uintptr_t>(caller);

  size_t skip = 0;
  for (Cursor cursor(cpu::Here()); cursor.pc() != frames[0]; ++skip) {
    if (skip == kOwnFrames || cursor.Next() != Cursor::Step::kCaller) return Intern({frames, 1});
  }
  const size_t depth = CaptureStack(frames, skip);
  if (depth < kUsualDepth) return Intern({frames, std::max<size_t>(depth, 1)});

  auto* deep = static_cast<uintptr_t*>(MapPages(kMaxDepth * sizeof(uintptr_t)));
  if (deep == nullptr) return nullptr;
  const Stack* stack = Intern({deep, CaptureStack({deep, kMaxDepth}, skip)});
  UnmapPages(deep, kMaxDepth * sizeof(uintptr_t));
  return stack;
}

StackId EndOfStackIds() { return std::min(next_id.load(), kIdLimit); }

const Stack* FindStack(StackId id) {
  const auto* slot = stacks_by_id.Find(id);
  return slot != nullptr ? slot->load() : nullptr;
}

}  // namespace tally::heap
