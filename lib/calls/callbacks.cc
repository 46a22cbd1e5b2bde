// The quick way to count a callback from code that no plugin has built. The assembly that calls it
// has saved no vector register, so this file is compiled without them and calls no other.
#include "lib/calls/callbacks.h"

#include "lib/base/cpu.h"
#include "lib/calls/entry_slots.h"

namespace tally::plugin {
namespace {

[[gnu::always_inline]] inline uintptr_t WordAt(uintptr_t address) {
  return *reinterpret_cast<const uintptr_t*>(address);
}

[[gnu::always_inline]] inline const ReturnPoint* FindRecent(uintptr_t signed_address) {
  const uintptr_t address = cpu::StripSignature(signed_address);
  const ReturnPoint* point = __atomic_load_n(&RecentPoint(address), __ATOMIC_ACQUIRE);
  return point != nullptr && point->address == address ? point : nullptr;
}

// Walks to the nearest marker, and notes in `walk` every word that the way has depended on. Null if
// a step takes more than the plain rule, leaves the thread's stack, or has not been prepared.
[[gnu::always_inline]] inline abi::Slot* Walk(const ReturnPoint& start, uintptr_t sp, uintptr_t fp,
                                              LastWalk& walk) {
  const auto read = [&](uintptr_t address, uintptr_t& value) {
    if (address < walk.stack.start || address + sizeof value > walk.stack.end) return false;
    value = WordAt(address);
    if (walk.word_count < std::size(walk.words)) walk.words[walk.word_count] = {address, value};
    ++walk.word_count;
    return true;
  };
  walk.word_count = 0;
  walk.uses_first_fp = false;
  uintptr_t fp_slot = 0, pc = 0;
  for (const ReturnPoint* point = &start; point->rule->kind == FrameRule::Kind::kOrdinary;) {
    const FrameRule& rule = *point->rule;
    if (rule.from_frame_pointer && fp_slot != 0 && !read(fp_slot, fp)) break;
    walk.uses_first_fp |= rule.from_frame_pointer && fp_slot == 0;
    const uintptr_t cfa = (rule.from_frame_pointer ? fp : sp) + rule.cfa_offset;
    if (cfa <= sp || !read(cfa + rule.return_address_offset, pc)) break;
    if (rule.frame_pointer == FrameRule::Saved::kAtCfa) fp_slot = cfa + rule.frame_pointer_offset;
    sp = cfa;

    const bool is_direct = point == &start;
    point = FindRecent(pc);
    if (point == nullptr || point->may_hide_caller) break;
    if (point->marker.site == nullptr) continue;
    if (is_direct) break;
    return EntrySlots::FindOwn(EntrySlots::KeyOf(start.entry, point->marker.site->AsCaller()));
  }
  return nullptr;
}

// Successive callbacks mostly have one stack, and comparing is much quicker than walking.
[[gnu::always_inline]] inline bool IsRepeated(const LastWalk& walk, const ReturnPoint& start,
                                              uintptr_t sp, uintptr_t fp, uint64_t era) {
  if (walk.slot == nullptr || walk.start != &start || walk.sp != sp || walk.era != era ||
      (walk.uses_first_fp && walk.fp != fp) || walk.word_count > std::size(walk.words)) {
    return false;
  }
  uintptr_t differences = 0;
  for (size_t at = 0; at < walk.word_count; ++at) {
    differences |= WordAt(walk.words[at].address) ^ walk.words[at].value;
  }
  return differences == 0;
}

}  // namespace

// Returns false, having counted nothing, unless an earlier call has prepared every step.
extern "C" [[gnu::used]] bool tallyprof_count_callback(const cpu::EntryData& data, uintptr_t,
                                                       uint64_t, uintptr_t sp, uintptr_t fp) {
  const uint64_t era = points_era.load(std::memory_order_acquire);
  const ReturnPoint* start = FindRecent(data.resume.get());
  LastWalk* walk = last_walk;
  if (start == nullptr || start->entry == nullptr || walk == nullptr || walk->is_in_use ||
      thread_words.note.token != 0 || has_other_ways) {
    return false;
  }
  walk->is_in_use = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (!IsRepeated(*walk, *start, sp, fp, era)) {
    walk->slot = Walk(*start, sp, fp, *walk);
    walk->start = start;
    walk->sp = sp;
    walk->fp = fp;
    walk->era = era;
  }
  abi::Slot* slot = walk->slot;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  walk->is_in_use = false;
  if (slot != nullptr) cpu::Add(slot->calls, 1);
  return slot != nullptr;
}

}  // namespace tally::plugin
