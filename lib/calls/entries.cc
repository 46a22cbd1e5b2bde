#include "lib/calls/entries.h"

#include "lib/base/modules.h"
#include "lib/base/readable.h"
#include "lib/base/system.h"
#include "lib/calls/callbacks.h"
#include "lib/calls/dispatch.h"
#include "lib/calls/early_calls.h"
#include "lib/calls/entry_slots.h"
#include "lib/calls/fast_counters.h"
#include "lib/calls/fast_sites.h"
#include "lib/calls/losses.h"
#include "lib/calls/marks.h"
#include "lib/calls/thread_calls.h"
#include "lib/process/signal_actions.h"

namespace tally::plugin {
namespace {

using abi::SiteKind;
using Site = UnitTable::Site;

constinit std::atomic<bool> may_front = false;
constinit std::atomic<bool> has_notes = false;

// One call, as its callee's entry sees it.
struct Arrival {
  const cpu::EntryData& data;
  uintptr_t return_address;
  uint64_t key;  // 0 if the code has made none.
  cpu::Registers registers;
  abi::CallNote note;
};

struct Caller {
  uintptr_t frame;      // As in a CallSample.
  bool is_told_by_key;  // Any call with the same key has the same caller.
  bool is_unloadable = true;
};

// A signal may come between a note and its callee's entry.
void RunKeepingNote(signal_actions::Handler handler, int signal, siginfo_t* info, void* context) {
  const abi::CallNote note = std::exchange(thread_words.note, {});
  handler(signal, info, context);
  thread_words.note = note;
}

void FrontHandlersIfNeeded() {
  if (may_front && has_notes) signal_actions::RunHandlersThrough(RunKeepingNote);
}

abi::Unit& UnitOf(const cpu::EntryData& data) {
  return *reinterpret_cast<abi::Unit*>(data.unit.get());
}

bool IsTail(const Site& site) { return site.kind >= SiteKind::kDirectTail; }

bool IsInTransparentHost(const cpu::EntryData& data) {
  return (data.index & abi::kInTransparentHost) != 0;
}

bool HasSymbolOf(const Site& direct_tail, const UnitTable::Entry* entry) {
  return entry != nullptr && abi::HashSymbol(entry->function->symbol) == direct_tail.callee_hash;
}

bool IsTargetOf(const Marker& tail, const Arrival& call, const UnitTable::Entry* entry) {
  if (tail.site->kind == SiteKind::kIndirectTail) {
    return EntryOfFunction(call.note.target) == &call.data;
  }
  return *tail.gate == abi::Gate::kOpen || HasSymbolOf(*tail.site, entry);
}

// For a function that has been called from `point` in the ordinary way.
void OpenGate(const ReturnPoint& point, const Arrival& call, const UnitTable::Entry* entry) {
  const auto& [site, gate] = point.marker;
  if (!IsTail(*site) || *gate != abi::Gate::kUntried || IsInTransparentHost(call.data)) return;
  if (site->kind == SiteKind::kIndirectTail || HasSymbolOf(*site, entry) ||
      EntryOfFunction(point.called) == &call.data) {
    *gate = abi::Gate::kOpen;
  }
}

// For a tail call that has led to code that is not instrumented.
void NoteHiddenCaller(const Marker& marker, uintptr_t origin) {
  *marker.gate = abi::Gate::kShut;
  const ReturnPoint* point = FindReturnPoint(origin);
  if (point != nullptr && !point->may_hide_caller.exchange(true)) ++points_era;
}

// Nothing if the note was for some other function, and the return address tells the caller.
std::optional<Caller> FindByNote(const Arrival& call, const Unit& unit,
                                 const UnitTable::Entry* entry) {
  const Marker marker = call.note.token != 0 ? ReadMarker(call.note.marker) : Marker();
  const Site* site = marker.site;
  // The linker inlines no function that is not instrumented, so its return address holds.
  if ((unit.flags & abi::kIsOptimizedAgain) != 0 && !IsInTransparentHost(call.data) &&
      IsInlined(call.data)) {
    return Caller{site != nullptr ? site->AsCaller() : kUnknownCaller, true};
  }
  if (site == nullptr || !IsTail(*site)) return std::nullopt;
  const uintptr_t origin = cpu::StripSignature(call.note.origin);
  const bool is_target = IsTargetOf(marker, call, entry);
  if (!is_target || IsInTransparentHost(call.data)) NoteHiddenCaller(marker, origin);
  if (origin != call.return_address) return std::nullopt;
  if (is_target) return Caller{site->AsCaller(), true};
  // The other code has either jumped here, or returned to a loop that has made a new call.
  const ReturnPoint* point = FindReturnPoint(origin);
  const bool is_new_call = point != nullptr && point->marker.site != nullptr &&
                           EntryOfFunction(point->called) == &call.data;
  return is_new_call ? std::nullopt : std::optional(Caller{kUnknownCaller, true});
}

// The innermost function with hooks in the machine frame from `sp` up to where `outer` now is.
// Moves `top` past the frames that are further in, which have been abandoned.
const Frame* FindHooksFrame(const Frame*& top, uintptr_t sp, const Cursor& outer) {
  while (!top->is_sentinel() && top->sp() < sp) --top;
  for (const Frame* each = top; !each->is_sentinel() && each->sp() < outer.sp(); --each) {
    if (each->call_site == outer.pc()) return each;
  }
  return nullptr;
}

void PrepareQuickWalks(const Arrival& call, const UnitTable::Entry* entry) {
  const OwnStack& stack = OwnStack::Reaching(call.registers.sp);
  if (last_walk == nullptr) last_walk = EntrySlots::NewLastWalk();
  if (last_walk != nullptr) last_walk->stack = {stack.low(), stack.high()};
  if (const ReturnPoint* own = FindReturnPoint(call.registers.pc)) own->entry = entry;
}

// The nearest instrumented function on the stack, whichever way it was built.
Caller FindOnStack(const Arrival& call, const UnitTable::Entry* entry) {
  const ReturnPoint* direct = FindReturnPoint(call.return_address);
  if (direct != nullptr && direct->marker.site != nullptr) {
    if (IsInTransparentHost(call.data) && direct->may_hide_caller) return {kUnknownCaller, false};
    OpenGate(*direct, call, entry);
    return {direct->marker.site->AsCaller(), true, direct->is_unloadable};
  }
  if (entry == nullptr) return {0, true};
  if (call.registers.sp == 0) return {kUnknownCaller, false};
  const Frame* top = ThreadCalls::Own().stack.top();
  Cursor cursor(call.registers);
  Cursor::Step step = cursor.Next();
  for (bool is_direct = true; step == Cursor::Step::kCaller; is_direct = false) {
    const uintptr_t pc = cursor.pc(), sp = cursor.sp();
    const ReturnPoint* point = FindReturnPoint(pc);
    if (point == nullptr || point->may_hide_caller) break;
    if (point->marker.site != nullptr) {
      PrepareQuickWalks(call, entry);
      return {point->marker.site->AsCaller(), false};
    }
    if (fast::HasSites() && fast::IsInFastFunction(pc)) return {kUnknownCaller, is_direct};
    step = cursor.Next();
    if (step == Cursor::Step::kInterrupted || step == Cursor::Step::kOutermost) return {0, false};
    if (const Frame* hooked = FindHooksFrame(top, sp, cursor)) {
      return {StableAddress(BehindDispatchStub(hooked->callee)), is_direct, point->is_unloadable};
    }
  }
  return {kUnknownCaller, false};
}

void Count(const Arrival& call) {
  const Unit* unit = Register(UnitOf(call.data));
  if (unit == nullptr) {
    fast::AttachNewThread(ThreadListGuard());
    return losses::Add(Loss::kRefusedUnit);
  }
  if ((unit->flags & abi::kLeavesNotes) != 0 && !has_notes.exchange(true)) FrontHandlersIfNeeded();
  const UnitTable::Entry* entry = unit->table.FindEntry(call.data.index);
  const std::optional<Caller> noted = FindByNote(call, *unit, entry);
  const Caller caller = noted ? *noted : FindOnStack(call, entry);
  if (caller.is_told_by_key && call.key != 0) {
    const bool is_unloadable = caller.is_unloadable || unit->is_unloadable || call.note.token != 0;
    return EntrySlots::Count(call.key, {entry, caller.frame, is_unloadable});
  }
  EntrySlots::Count(EntrySlots::KeyOf(entry, caller.frame), {entry, caller.frame, false});
}

// Out of line, since it uses TLS.
[[gnu::noinline]] void CountArrival(const cpu::EntryData& data, uintptr_t return_address,
                                    uint64_t key, uintptr_t sp, uintptr_t fp) {
  const KeepErrno keep_errno;
  const abi::CallNote note = thread_words.note;
  thread_words.note.token = 0;
  Count({data, cpu::StripSignature(return_address), key, {data.resume.get(), sp, fp, 0}, note});
}

}  // namespace

void Initialize(bool may_front_handlers) {
  may_front = may_front_handlers;
  FrontHandlersIfNeeded();
  early_calls::ForEachEntry([](uintptr_t data, uintptr_t return_address) {
    CountArrival(*reinterpret_cast<const cpu::EntryData*>(data), return_address, 0, 0, 0);
  });
}

void ForgetUnloaded() {
  if (FirstUnit() == nullptr) return;
  ForgetRecentPoints();
  EntrySlots::HideUnloadable();
}

uintptr_t CallerAt(uintptr_t address) {
  const abi::CallNote& note = thread_words.note;
  if (note.token != 0 && cpu::StripSignature(note.origin) == address) {
    const Marker marker = ReadMarker(note.marker);
    if (marker.site != nullptr && IsTail(*marker.site)) NoteHiddenCaller(marker, address);
  }
  const ReturnPoint* point = FindReturnPoint(address);
  if (point == nullptr) return 0;
  if (point->may_hide_caller) return kUnknownCaller;
  const uintptr_t caller = point->marker.site != nullptr ? point->marker.site->AsCaller() : 0;
  return caller == kInnerCaller ? kUnknownCaller : caller;
}

extern "C" [[gnu::used]] void tallyprof_count_entry(const cpu::EntryData& data,
                                                    uintptr_t return_address, uint64_t key,
                                                    uintptr_t sp, uintptr_t fp) {
  if (early_calls::CheckIfOver()) return CountArrival(data, return_address, key, sp, fp);
  early_calls::CountEntry(reinterpret_cast<uintptr_t>(&data), return_address);
}

}  // namespace tally::plugin
