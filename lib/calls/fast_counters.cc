#include "lib/calls/fast_counters.h"

#include <algorithm>

#include "lib/base/api.h"
#include "lib/base/cpu.h"
#include "lib/base/fork.h"
#include "lib/base/log.h"
#include "lib/base/modules.h"
#include "lib/base/sparse_pages.h"
#include "lib/base/touched_pages.h"
#include "lib/calls/callbacks.h"
#include "lib/calls/early_calls.h"
#include "lib/calls/ended_threads.h"
#include "lib/calls/fast_sites.h"
#include "lib/calls/losses.h"
#include "lib/calls/units.h"

extern "C" {
TALLY_API constinit thread_local bool tallyprof_fast_attached = false;
}

namespace tally::fast {
namespace {

// Maps a copy of the counter ranges, and returns its distance from them, or 0 if there is no
// memory. Only pages that are touched cost any.
uintptr_t MapMirror() {
  const auto ranges = CounterRanges();
  const auto [low, high] = std::minmax(
      ranges[0], ranges[1], [](const Range& a, const Range& b) { return a.start < b.start; });
  auto* mirror = static_cast<char*>(MapSparsePages(high.end - low.start));
  if (mirror == nullptr) return 0;
  if (high.start > low.end) UnmapSparsePages(mirror + (low.end - low.start), high.start - low.end);
  return reinterpret_cast<uintptr_t>(mirror) - low.start;
}

class Counters final : public ThreadPart {
 public:
  // Calls `visit(site, calls)` for each site that has ever run, with its calls since the last time.
  template <typename Visitor>
  void Take(Visitor visit) {
    Take(ProgramSites(), visit);
    Take(LibrarySites(), visit);
  }

  void MoveTo(CallTotals* totals, const char* thread) {
    Take([&](const Site& site, uint64_t calls) {
      if (totals == nullptr || calls == 0) return;
      totals->AddCalls({site.callee, 0, site.address, 0, 0, Edge::Kind::kFast}, thread, calls);
    });
    MoveUnitsTo(totals, thread);
  }

  void MoveUnitsTo(CallTotals* totals, const char* thread) {
    PageUse pages;
    size_t read = 0;
    for (const auto* unit = plugin::FirstUnit(); unit != nullptr; unit = unit->next) {
      const auto counters = unit->table.counters;
      for (size_t at = 0; at < counters.size(); ++at) {
        const uintptr_t counter = unit->counters + at * sizeof(uint64_t);
        if ((at == 0 || counter % PageSize() == 0) && read > kFewSites &&
            !pages.IsTouched(counter + shift)) {
          at += (AlignUp(counter + 1, PageSize()) - counter) / sizeof(uint64_t) - 1;
          continue;
        }
        ++read;
        const uint64_t count = TakeNew(counter).value_or(0);
        if (count != 0 && totals != nullptr) plugin::AddCalls(counters[at], count, thread, *totals);
      }
    }
  }

  void OnEnded(Thread& thread, const ThreadListGuard& guard) override {
    if (shift != 0) MoveTo(ended_threads::Totals(guard), thread.name());
  }

  Relaxed<uintptr_t> shift;  // From a site's counter to this one's.

 private:
  static constexpr size_t kFewSites = 2048;  // Reading so many is quicker than asking the kernel.

  template <typename Visitor>
  void Take(std::span<const Site> sites, Visitor visit) {
    PageUse pages;
    for (auto site = sites.begin(); site != sites.end();) {
      const uintptr_t page_end = AlignUp(site->counter + 1, PageSize());
      const auto next_page = std::partition_point(
          site, sites.end(), [&](const Site& other) { return other.counter < page_end; });
      if (sites.size() < kFewSites || pages.IsTouched(site->counter + shift)) {
        std::for_each(site, next_page, [&](const Site& each) {
          if (const auto calls = TakeNew(each.counter)) visit(each, *calls);
        });
      }
      site = next_page;
    }
  }

  // Nothing if it has never counted.
  std::optional<uint64_t> TakeNew(uintptr_t counter) {
    const uint64_t count =
        __atomic_load_n(reinterpret_cast<uint64_t*>(counter + shift), __ATOMIC_RELAXED);
    if (count == 0) return std::nullopt;
    if (collected_shift_ == 0) collected_shift_ = MapMirror();
    if (collected_shift_ == 0) {
      losses::Add(Loss::kNoMemory, count);
      return std::nullopt;
    }
    return count - std::exchange(*reinterpret_cast<uint64_t*>(counter + collected_shift_), count);
  }

  uintptr_t collected_shift_ = 0;  // To what each counter held when it was last read.
};

// Of threads whose %gs is 0.
constinit Counters shared_counters;

void Attach(const ThreadListGuard& guard) {
  if (tallyprof_fast_attached) return;
  Thread* thread = Thread::Attach(guard);
  auto* own = thread != nullptr ? thread->GetOrMake<Counters>(guard) : nullptr;
  if (own != nullptr && own->shift == 0) own->shift = MapMirror();
  const uintptr_t own_shift = own != nullptr ? static_cast<uintptr_t>(own->shift) : 0;
  plugin::thread_words.shift = own_shift;
  if (!cpu::SetSpareSegment(own_shift) || own_shift == 0) losses::Add(Loss::kSharedCounters);
  // The child of vfork shares the flag with its parent, but not the register.
  tallyprof_fast_attached = InOwnProcess();
}

void Refuse(const Stub& stub) {
  static constinit std::atomic<bool> reported = false;
  losses::Add(Loss::kOtherAbi);
  const Module* module = FindModule(stub.site());
  if (module == nullptr || reported.exchange(true)) return;
  LogLine() << "tallyprof: '" << module->path << "' was built with version " << stub.version
            << " of tallyprof/fast_counts.h, but this libprofiler takes version " << kAbiVersion
            << ": its calls are not counted until it is rebuilt";
}

// Calls `visit(counters, thread)`, with a null thread for the shared ones.
template <typename Visitor>
void ForEachCounters(Visitor visit) {
  if (!IsInUse()) return;
  visit(shared_counters, nullptr);
  Thread::ForEachUnlocked([&](Thread& thread) {
    auto* own = thread.Get<Counters>();
    if (own != nullptr && own->shift != 0) visit(*own, &thread);
  });
}

// Out of line, since it uses TLS.
[[gnu::noinline]] void CountMiss(const Stub& stub) {
  const KeepErrno keep_errno;
  if (stub.version != kAbiVersion) return Refuse(stub);
  plugin::has_other_ways = true;
  if (!tallyprof_fast_attached) Attach(ThreadListGuard());
  if (stub.in_library == 0) return NoteProgramHasSites();
  auto& word = *reinterpret_cast<std::atomic<uintptr_t>*>(stub.description.word.get());
  // If another thread comes first, this counter is simply never used.
  if (uintptr_t none = 0; word == 0) word.compare_exchange_strong(none, Register(stub));
  if (word == 0) return losses::Add(Loss::kNoMemory);
  cpu::Add(*reinterpret_cast<uint64_t*>(word + plugin::thread_words.shift), 1);
}

}  // namespace

void AttachNewThread(const ThreadListGuard& guard) {
  if (IsInUse()) Attach(guard);
}

void Collect(CallTotals& totals) {
  ForEachCounters([&](Counters& counters, Thread* thread) {
    counters.MoveTo(&totals, thread != nullptr ? thread->ReadName() : "");
  });
}

void Drop(CallTotals& totals) {
  ForEachCounters([&](Counters& counters, Thread*) {
    counters.Take([&](const Site& site, uint64_t) {
      totals.AddCalls({site.callee, 0, 0, 0, 0, Edge::Kind::kFast}, "", 0);
    });
    counters.MoveUnitsTo(nullptr, nullptr);
  });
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
