#include "lib/calls/fast_counters.h"

#include <algorithm>

#include "lib/base/api.h"
#include "lib/base/cpu.h"
#include "lib/base/log.h"
#include "lib/base/modules.h"
#include "lib/base/touched_pages.h"
#include "lib/calls/calls.h"
#include "lib/calls/early_calls.h"
#include "lib/calls/fast_sites.h"
#include "lib/calls/totals.h"

extern "C" {
TALLY_API constinit thread_local bool tallyprof_fast_attached = false;
}

namespace tally::fast {
namespace {

// Maps a copy of the counter ranges, and returns its distance from them, or 0 if there is no
// memory. Only pages that are touched cost any.
uintptr_t MapMirror(const StateGuard& guard) {
  const auto ranges = CounterRanges(guard);
  const auto [low, high] = std::minmax(
      ranges[0], ranges[1], [](const Range& a, const Range& b) { return a.start < b.start; });
  auto* mirror = static_cast<char*>(MapSparsePages(high.end - low.start));
  if (mirror == nullptr) return 0;
  if (high.start > low.end) UnmapPages(mirror + (low.end - low.start), high.start - low.end);
  return reinterpret_cast<uintptr_t>(mirror) - low.start;
}

class Counters final : public ThreadPart {
 public:
  static constexpr Slot kSlot = kFastCounts;

  // Adds the calls since the last time to the totals; without a `thread`, only their functions.
  void Drain(const char* thread, const StateGuard& guard) {
    Drain(ProgramSites(guard), thread, guard);
    Drain(LibrarySites(guard), thread, guard);
  }

  void OnEnded(Thread& thread, const StateGuard& guard) override {
    if (shift != 0) Drain(calls::IsCounting() ? thread.name() : nullptr, guard);
  }

  uintptr_t shift = 0;  // From a site's counter to this one's.

 private:
  void Drain(std::span<const Site> sites, const char* thread, const StateGuard& guard) {
    constexpr size_t kFewSites = 2048;  // Reading so many is quicker than asking the kernel.
    PageUse pages;
    for (auto site = sites.begin(); site != sites.end();) {
      const uintptr_t page_end = AlignUp(site->counter + 1, PageSize());
      const auto next_page = std::partition_point(
          site, sites.end(), [&](const Site& other) { return other.counter < page_end; });
      if (sites.size() < kFewSites || pages.IsTouched(site->counter + shift)) {
        std::for_each(site, next_page, [&](const Site& each) { Drain(each, thread, guard); });
      }
      site = next_page;
    }
  }

  void Drain(const Site& site, const char* thread, const StateGuard& guard) {
    const uint64_t count =
        __atomic_load_n(reinterpret_cast<uint64_t*>(site.counter + shift), __ATOMIC_RELAXED);
    if (count == 0) return;
    if (drained_shift_ == 0) drained_shift_ = MapMirror(guard);
    if (drained_shift_ == 0) return totals::AddLost(totals::kNoMemory, count);
    auto& drained = *reinterpret_cast<uint64_t*>(site.counter + drained_shift_);
    const uint64_t calls = count - std::exchange(drained, count);
    if (thread == nullptr) {
      totals::Add({site.callee, 0, 0, 0, 1}, "", 0, guard);
    } else if (calls != 0) {
      totals::Add({site.callee, 0, site.address, 0, 0}, thread, calls, guard);
    }
  }

  uintptr_t drained_shift_ = 0;  // To what each counter held when it was last read.
};

// Of threads whose %gs is 0.
constinit Counters shared_counters;

constinit thread_local uintptr_t own_shift = 0;

void Attach(const StateGuard& guard) {
  if (tallyprof_fast_attached) return;
  Thread* thread = Thread::Attach(guard);
  auto* own = thread != nullptr ? thread->GetOrMake<Counters>(guard) : nullptr;
  if (own != nullptr && own->shift == 0) own->shift = MapMirror(guard);
  own_shift = own != nullptr ? own->shift : 0;
  if (!cpu::SetSpareSegment(own_shift) || own_shift == 0) totals::AddLost(totals::kSharedCounters);
  // The child of vfork shares the flag with its parent, but not the register.
  tallyprof_fast_attached = Thread::InOwnProcess();
}

void Refuse(const Stub& stub) {
  static constinit std::atomic<bool> reported = false;
  totals::AddLost(totals::kOtherAbi);
  const Module* module = FindModule(stub.site());
  if (module == nullptr || reported.exchange(true)) return;
  LogLine() << "tallyprof: '" << module->path << "' was built with version " << stub.version
            << " of tallyprof/fast_counts.h, but this libprofiler takes version " << kAbiVersion
            << ": its calls are not counted until it is rebuilt";
}

template <typename Visitor>
void ForEachThread(const StateGuard& guard, Visitor visit) {
  Thread::ForEach(guard, [&](Thread& thread) {
    auto* own = thread.Get<Counters>();
    if (own != nullptr && own->shift != 0) visit(thread, *own);
  });
}

}  // namespace

void AttachNewThread(const StateGuard& guard) {
  if (IsInUse()) Attach(guard);
}

void Collect(const StateGuard& guard) {
  shared_counters.Drain("", guard);
  ForEachThread(guard,
                [&](Thread& thread, Counters& own) { own.Drain(thread.ReadName(guard), guard); });
}

void Drop(const StateGuard& guard) {
  shared_counters.Drain(nullptr, guard);
  ForEachThread(guard, [&](Thread&, Counters& own) { own.Drain(nullptr, guard); });
}

// Out of line, since it uses TLS.
[[gnu::noinline]] static void CountMiss(const Stub& stub) {
  const KeepErrno keep_errno;
  if (stub.version != kAbiVersion) return Refuse(stub);
  const StateGuard guard;
  Attach(guard);
  if (stub.in_library == 0) return NoteProgramHasSites();
  auto* word = reinterpret_cast<uintptr_t*>(stub.description.word.get());
  if (*word == 0) __atomic_store_n(word, Register(stub, guard), __ATOMIC_RELEASE);
  if (*word == 0) return totals::AddLost(totals::kNoMemory);
  ++*reinterpret_cast<uint64_t*>(*word + own_shift);
}

// A library's stub resumes after the increment, so its call is counted here. A program's counts
// in the shared counters until its constructor comes here again.
extern "C" [[gnu::used]] void tallyprof_count_miss(const Stub& stub) {
  if (early_calls::CheckIfOver()) return CountMiss(stub);
  if (stub.version != kAbiVersion || stub.in_library == 0) return;
  early_calls::CountFast(*reinterpret_cast<uintptr_t*>(stub.description.got_entry.get()),
                         stub.site());
}

}  // namespace tally::fast
