#include "lib/calls/marks.h"

#include <algorithm>

#include "lib/base/arena.h"
#include "lib/base/cpu_code.h"
#include "lib/base/modules.h"
#include "lib/base/readable.h"
#include "lib/calls/units.h"
#include "lib/unwind/frame_entries.h"
#include "lib/unwind/rule_cache.h"

namespace tally::plugin {
namespace {

using Flow = cpu::Instruction::Flow;
using Site = UnitTable::Site;

// How much code may lie between a marker and its call, or before an entry without unwind data.
constexpr size_t kReach = 4096;
constexpr size_t kMostPrologueBytes = 256;

constexpr Site kUnknownSite = {{}, 0, abi::SiteKind::kUnknown};

// A frame rule is unique to an address within one module, and so serves as the key.
struct Found {
  ReturnPoint point;
  Found* next;
};
constinit std::atomic<Found*> buckets[1 << 12] = {};

// The code of one module around an address.
class Code {
 public:
  explicit Code(uintptr_t address) : module_(FindModuleOfRunningCode(address)) {
    if (module_ == nullptr) return;
    for (const auto& segment : module_->segments) {
      const auto range =
          Range::Of(reinterpret_cast<void*>(module_->bias + segment.p_vaddr), segment.p_filesz);
      const bool is_readable_code = (segment.p_flags & (PF_R | PF_X)) == (PF_R | PF_X);
      if (segment.p_type == PT_LOAD && is_readable_code && range.Contains(address)) text_ = range;
    }
    if (const auto found = dwarf::FindDescription(*module_, address); found && text_.size() != 0) {
      function = {found->start, std::min(found->start + found->size, text_.end)};
    }
  }

  bool is_unloadable() const { return module_ == nullptr || !module_->permanent; }

  Marker MarkerAt(uintptr_t at) const {
    const uintptr_t named = Has(at, cpu::kMarkerBytes) ? cpu::MarkerAt(at) : 0;
    if (named == 0 || named < module_->start || named >= module_->end) return {};
    return {FindSite(named + module_->stable_shift), reinterpret_cast<abi::Gate*>(named)};
  }

  const cpu::EntryData* EntryAt(uintptr_t at) const {
    const uintptr_t address = Has(at, cpu::kMarkBytes) ? cpu::EntryAt(at) : 0;
    if (!Has(address, sizeof(cpu::EntryData))) return nullptr;
    const auto* entry = reinterpret_cast<const cpu::EntryData*>(address);
    return entry->resume.get() - at < kMostPrologueBytes ? entry : nullptr;
  }

  // The first address in `range` that has a marker or an entry; its end if none has.
  uintptr_t FindMark(Range range) const {
    uintptr_t at = range.start;
    while (at < range.end && EntryAt(at) == nullptr && MarkerAt(at).site == nullptr)
      at += cpu::kMarkStep;
    return at;
  }

  cpu::Instruction Decode(uintptr_t at) const {
    uint8_t bytes[cpu::kInstructionBytes] = {};
    if (!Has(at, 1)) return {};
    std::copy_n(reinterpret_cast<const uint8_t*>(at), std::min(sizeof bytes, text_.end - at),
                bytes);
    return cpu::Decode(bytes, at);
  }

  // A marker belongs to the first call that the code behind it runs into.
  Marker MarkerOfCall(uintptr_t return_address, uintptr_t& target) const {
    const uintptr_t lowest = std::max({function.start, text_.start, return_address - kReach});
    for (uintptr_t at = return_address - cpu::kMarkerBytes; at >= lowest; at -= cpu::kMarkStep) {
      const Marker marker = MarkerAt(at);
      if (marker.site == nullptr) continue;
      for (at += cpu::kMarkerBytes; at < return_address;) {
        const cpu::Instruction next = Decode(at);
        at += next.size;
        target = next.target;
        if (next.flow == Flow::kCall && at == return_address) return marker;
        if (next.flow != Flow::kNext && next.flow != Flow::kBranch) break;
      }
      break;
    }
    return {};
  }

  Range function;  // Empty without unwind data.

 private:
  bool Has(uintptr_t at, size_t bytes) const {
    return text_.Contains(at) && bytes <= text_.end - at;
  }

  const Module* module_;
  Range text_;
};

// A call without a marker in a function that has some is one that the compiler has made up.
Marker ReadCall(const Code& code, uintptr_t address, uintptr_t& target) {
  if (const Marker marker = code.MarkerOfCall(address, target); marker.site != nullptr) {
    return marker.site->kind != abi::SiteKind::kTransparent ? marker : Marker();
  }
  return {code.FindMark(code.function) < code.function.end ? &kUnknownSite : nullptr};
}

}  // namespace

const ReturnPoint* FindReturnPoint(uintptr_t address) {
  const FrameRule* rule = RuleCache::ForReturnAddress(address);
  if (rule == nullptr) return nullptr;
  auto& bucket = buckets[HashWord(reinterpret_cast<uintptr_t>(rule)) % std::size(buckets)];
  for (Found* fresh = nullptr;;) {
    Found* first = bucket;
    for (const Found* each = first; each != nullptr; each = each->next) {
      if (each->point.rule != rule) continue;
      if (__atomic_load_n(&RecentPoint(address), __ATOMIC_RELAXED) != &each->point) {
        __atomic_store_n(&RecentPoint(address), &each->point, __ATOMIC_RELEASE);
      }
      return &each->point;
    }
    if (fresh == nullptr && (fresh = NewForever<Found>()) == nullptr) return nullptr;
    const Code code(address - 1);
    fresh->point.address = address;
    fresh->point.rule = rule;
    fresh->point.marker = ReadCall(code, address, fresh->point.called);
    fresh->point.is_unloadable = code.is_unloadable();
    fresh->next = first;
    if (bucket.compare_exchange_strong(first, fresh)) return &fresh->point;
  }
}

void ForgetRecentPoints() {
  for (const ReturnPoint*& point : recent_points)
    __atomic_store_n(&point, nullptr, __ATOMIC_RELAXED);
  ++points_era;
}

Marker ReadMarker(uintptr_t code) { return Code(code).MarkerAt(code); }

const cpu::EntryData* EntryOfFunction(uintptr_t function) {
  const uintptr_t start = BehindJumps(function);
  const Code code(start);
  if (code.function.size() != 0) return code.EntryAt(code.FindMark({start, code.function.end}));
  for (uintptr_t at = start; at < start + kMostPrologueBytes;) {
    if (const cpu::EntryData* entry = code.EntryAt(at)) return entry;
    const cpu::Instruction next = code.Decode(at);
    if (next.flow != Flow::kNext && next.flow != Flow::kBranch) break;
    at += next.size;
  }
  return nullptr;
}

bool IsInlined(const cpu::EntryData& entry) {
  const uintptr_t resume = entry.resume.get();
  const Code code(resume - 1);
  const uintptr_t start = code.function.size() != 0 ? code.function.start : resume;
  const uintptr_t first = code.FindMark({start, resume});
  return first < resume && code.EntryAt(first) != &entry;
}

uintptr_t BehindJumps(uintptr_t function) {
  constexpr int kMostJumps = 4, kMostThunkInstructions = 5;
  for (int jumps = 0; jumps < kMostJumps; ++jumps) {
    const Code code(function);
    if (!IsReadable(function, cpu::kMarkBytes)) break;
    const uintptr_t slot = cpu::JumpSlot(reinterpret_cast<const uint8_t*>(function));
    uintptr_t target = slot != 0 && IsReadable(slot) ? *reinterpret_cast<uintptr_t*>(slot) : 0;
    uintptr_t at = function;
    for (int count = 0; target == 0 && count < kMostThunkInstructions; ++count) {
      const cpu::Instruction next = code.Decode(at);
      if (next.flow == Flow::kJump && !code.function.Contains(next.target)) target = next.target;
      if (next.flow != Flow::kNext || code.MarkerAt(at).site != nullptr) break;
      at += next.size;
    }
    if (target == 0) break;
    function = target;
  }
  return function;
}

}  // namespace tally::plugin
