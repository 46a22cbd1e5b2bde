#include "lib/heap/stack_memo.h"

#include <utility>

#include "lib/base/cpu.h"
#include "lib/base/hash_trie.h"
#include "lib/base/pointer_set.h"
#include "lib/base/readable.h"
#include "lib/base/system.h"
#include "lib/unwind/rule_cache.h"
#include "lib/unwind/stack_trace.h"

namespace tally::heap {
namespace {

// Past this, new stacks are unwound every time. Frames of varying size could fill any memo.
constexpr size_t kMostBytes = size_t{32} << 20;

// More than any stack has, the allocator's own frames included.
constexpr size_t kMostSteps = kMaxDepth + 32;

// A word that a walk depends on. Nothing in it is particular to one thread.
struct Probe {
  enum Kind : uint32_t {
    kReturnAddress,
    kFramePointer,  // Compared as a distance from the stack pointer.
    kModule,        // A return address into a library that another may replace.
  };

  uint32_t offset;  // From the stack pointer.
  Kind kind;
  uintptr_t expected;

  uintptr_t Read(uintptr_t sp) const {
    const uintptr_t word = *reinterpret_cast<const uintptr_t*>(sp + offset);
    if (kind == kReturnAddress) [[likely]] {
      return cpu::StripSignature(word);  // A signature depends on where the thread's stack is.
    }
    if (kind == kFramePointer) return word - sp;
    return reinterpret_cast<uintptr_t>(FindModule(cpu::StripSignature(word) - 1));
  }
};

// Either the allocator's caller and the height of the stack, or a probe that failed and what it
// read. The height is what makes it safe to read the probes.
struct Key {
  const void* origin;
  uintptr_t value;

  bool operator==(const Key&) const = default;
  uint64_t Hash() const { return HashWord(reinterpret_cast<uintptr_t>(origin) + (value << 20)); }
};

// The rest of a walk, after the probes that led to it.
struct Walk {
  uint64_t hash;
  std::atomic<Walk*> children[2];
  Key key;
  StackId stack;
  uint32_t probe_count;

  Probe* probes() { return reinterpret_cast<Probe*>(this + 1); }
};

constinit HashTrie<Walk, 14> walks;
constinit std::atomic<size_t> bytes_used = 0;

// Unwinds as TolerantCursor does, and visits what that depends on. False if the stack has a frame
// of an unusual kind, or leaves the range up to `high`.
template <typename Visitor>
bool ForEachProbe(const cpu::Registers& start, uintptr_t high, Visitor visit) {
  using Kind = FrameRule::Kind;
  using Saved = FrameRule::Saved;
  const auto probe = [&](uintptr_t slot, Probe::Kind kind) {
    Probe made = {static_cast<uint32_t>(slot - start.sp), kind, 0};
    made.expected = made.Read(start.sp);
    visit(made);
  };
  const auto read = [&](uintptr_t slot, uintptr_t& value) {
    if (slot < start.sp || slot > high - sizeof value) return false;
    value = *reinterpret_cast<const uintptr_t*>(slot);
    return true;
  };

  cpu::Registers now = start;
  uintptr_t unprobed_fp_slot = 0;  // Most saved frame pointers are only data, and do not matter.
  const Module* module = nullptr;
  const FrameRule* previous = nullptr;
  for (size_t step = 0; step < kMostSteps; ++step) {
    const FrameRule* rule = RuleCache::ForReturnAddress(now.pc);
    if (rule == nullptr || (previous != nullptr && !previous->MayLeadTo(rule))) return false;
    if (rule->kind == Kind::kOutermost) break;
    if (rule->kind == Kind::kUnknown && !rule->is_return_address) break;
    if (rule->kind != Kind::kOrdinary && rule->kind != Kind::kInferred) return false;
    previous = rule;
    const bool from_fp = rule->from_frame_pointer;
    if (from_fp && unprobed_fp_slot != 0) {
      probe(std::exchange(unprobed_fp_slot, 0), Probe::kFramePointer);
    }
    const uintptr_t cfa = (from_fp ? now.fp : now.sp) + rule->cfa_offset;
    const uintptr_t pc_slot = cfa + rule->return_address_offset;
    if (cfa <= now.sp || !read(pc_slot, now.pc)) return false;
    if (rule->frame_pointer == Saved::kAtCfa) {
      unprobed_fp_slot = cfa + rule->frame_pointer_offset;
      if (!read(unprobed_fp_slot, now.fp)) return false;
    }
    now.sp = cfa;
    now.pc = cpu::StripSignature(now.pc);
    probe(pc_slot, Probe::kReturnAddress);
    if (module == nullptr || now.pc <= module->start || now.pc > module->end) {
      module = FindModule(now.pc - 1);
      if (module == nullptr) return false;
      if (!module->permanent) probe(pc_slot, Probe::kModule);
    }
  }
  return true;
}

// The first `passed` probes are those that led to `key`.
void Remember(const Key& key, size_t passed, const cpu::Registers& start, uintptr_t high,
              StackId stack) {
  size_t count = 0;
  if (bytes_used > kMostBytes || !ForEachProbe(start, high, [&](const Probe&) { ++count; })) return;
  if (count < passed) return;
  const size_t bytes = sizeof(Walk) + (count - passed) * sizeof(Probe);
  void* memory = stack_arena.Allocate(bytes, alignof(Walk));
  if (memory == nullptr) return;
  bytes_used += bytes;
  auto* walk = new (memory) Walk{key.Hash(), {}, key, stack, static_cast<uint32_t>(count - passed)};
  size_t index = 0;
  ForEachProbe(start, high, [&](const Probe& probe) {
    if (index >= passed) walk->probes()[index - passed] = probe;
    ++index;
  });
  const auto matches = [&](const Walk& known) { return known.key == key; };
  walks.FindOrAdd(walk->hash, matches, walk);
}

[[gnu::noinline]] StackId Learn(const void* caller, Key key, size_t passed,
                                const cpu::Registers& start) {
  const KeepErrno keep_errno;
  const Stack* stack = UnwindFrom(caller);
  if (stack == nullptr) return 0;
  const OwnStack& own = OwnStack::Reaching(start.sp);
  if (UsesCallFrameInformation() && key.origin != nullptr && own.high() - start.sp <= UINT32_MAX) {
    Remember(key, passed, start, own.high(), stack->id);
  }
  return stack->id;
}

}  // namespace

[[gnu::noinline]] StackId IdentifyStack(const void* caller) {
  // With a frame pointer of its own, this function saves its caller's where a probe can read it.
  asm("" : : "r"(__builtin_frame_address(0)));
  const cpu::Registers here = cpu::Here();
  const uintptr_t sp = here.sp;
  const OwnStack& own = OwnStack::Reaching(sp);
  if (!own.Contains(sp)) [[unlikely]] {
    return Learn(caller, {}, 0, here);
  }

  Key key = {caller, own.high() - sp};
  size_t passed = 0;
  while (Walk* walk = walks.Find(key.Hash(), [&](const Walk& known) { return known.key == key; })) {
    const Probe* probe = walk->probes();
    const Probe* const end = probe + walk->probe_count;
    uintptr_t found = 0;
    while (probe != end && (found = probe->Read(sp)) == probe->expected) ++probe;
    if (probe == end) return walk->stack;
    passed += probe - walk->probes() + 1;
    key = {probe, found};
  }
  return Learn(caller, key, passed, here);
}

}  // namespace tally::heap
