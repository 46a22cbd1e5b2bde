#include "lib/alloc/observer.h"

#include <utility>

#include "lib/alloc/core.h"
#include "lib/alloc/hooks.h"
#include "lib/alloc/notes.h"
#include "lib/alloc/observed_paths.h"
#include "lib/alloc/page_heap.h"
#include "lib/alloc/settings.h"
#include "lib/alloc/thread_cache.h"
#include "lib/base/log.h"

namespace tally::alloc {
namespace {

constinit std::atomic<const Observer*> call_observer = nullptr;
constinit std::atomic<const Observer*> sample_observer = nullptr;
constinit std::atomic<void (*)(size_t, const void*)> growth_observer = nullptr;

bool IsSampling() { return settings.sample_gap != 0 && sample_observer.load() != nullptr; }

Block BlockAt(const Span& span, size_t index) {
  const size_t size = span.block_size();
  Block block = {reinterpret_cast<void*>(span.address() + index * size), size};
  if (uint64_t* notes = span.notes.load(std::memory_order_acquire)) {
    block.note = notes + index;
    if (span.sampled) block.sample_note = block.note + span.block_count();
  }
  return block;
}

// A large span has class 0, whose reciprocal is 0.
size_t IndexIn(const Span& span, const void* address) {
  return kClasses[span.size_class].IndexAt(span.OffsetOf(address));
}

[[gnu::cold]] void ReportLargeAllocation(const Allocation& allocation) {
  LogLine() << "tcmalloc: large alloc " << allocation.size
            << " bytes == " << Address{allocation.pointer} << " @ " << Address{allocation.caller};
}

}  // namespace

void SetCallObserver(const Observer* observer) {
  call_observer = observer;
  UpdateFastPaths();
}

void SetSampleObserver(const Observer* observer) {
  sample_observer = observer;
  UpdateFastPaths();
}

size_t SampleGap() { return settings.sample_gap; }

// Other threads take the new gap up at their next slow path.
void SetSampleGap(size_t bytes) {
  settings.sample_gap = bytes;
  if (!ThreadCache::Current().is_blank()) ThreadCache::Current().countdown().ForgetGap();
  UpdateFastPaths();
}

void SetGrowthObserver(void (*grew)(size_t, const void*)) { growth_observer = grew; }

bool IsEveryCallWatched() { return call_observer.load() != nullptr || HasHooks(); }

void UpdateFastPaths() {
  ThreadCache::UpdateWatch([] {
    sole_observer = has_started && !HasHooks() && !IsSampling() ? call_observer.load() : nullptr;
    if (!has_started || IsEveryCallWatched()) return Watch::kEverything;
    return IsSampling() ? Watch::kSamples : Watch::kNothing;
  });
}

bool TakeSample(size_t size) {
  if (!IsSampling()) return false;
  ThreadCache* cache = ThreadCache::Obtain();
  return cache != nullptr && cache->countdown().Count(size, settings.sample_gap);
}

bool PrepareToReport(const void* block) {
  if (call_observer.load() == nullptr) return true;
  Span& span = *page_map.FindInUse(PageOf(block));
  if (span.notes.load(std::memory_order_relaxed) != nullptr || MakeNotes(span)) return true;
  MakeRoom(NoteBytes(span));
  return MakeNotes(span);
}

void ReportAllocation(const Allocation& allocation, bool sampled) {
  if (unreported_growth != 0) [[unlikely]] {
    const size_t bytes = std::exchange(unreported_growth, 0);
    if (auto* grew = growth_observer.load()) grew(bytes, allocation.caller);
  }
  if (settings.report_threshold != 0 &&
      allocation.size >= std::max<size_t>(settings.report_threshold, kMaxSmallSize + 1)) {
    ReportLargeAllocation(allocation);
  }
  const Observer* of_calls = call_observer;
  const Observer* of_samples = sampled ? sample_observer.load() : nullptr;
  if ((of_calls != nullptr || of_samples != nullptr) && allocation.pointer != nullptr) {
    Span& span = *page_map.FindInUse(PageOf(allocation.pointer));
    if (span.notes.load(std::memory_order_relaxed) == nullptr) MakeNotes(span);
    const Block block = BlockAt(span, IndexIn(span, allocation.pointer));
    if (of_calls != nullptr) of_calls->allocated(block, allocation);
    if (of_samples != nullptr) of_samples->allocated(block, allocation);
  }
  if (HasHooks()) CallNewHooks(allocation.pointer, allocation.size, allocation.caller);
}

void ReportFree(const void* pointer, const void* caller) {
  const Block block = FindBlock(pointer);
  ReportFree(block, pointer, caller);
  const Observer* of_calls = call_observer;
  if (of_calls != nullptr && of_calls->discarding != nullptr && block.start != nullptr) {
    of_calls->discarding(block, pointer);
  }
}

void ReportFree(const Block& block, const void* pointer, const void* caller) {
  if (HasHooks()) CallDeleteHooks(pointer, caller);
  if (block.start == nullptr) return;
  if (const Observer* of_calls = call_observer) of_calls->freeing(block, pointer);
  if (block.sample_note == nullptr) return;
  if (const Observer* of_samples = sample_observer) of_samples->freeing(block, pointer);
}

Block FindBlock(const void* address) {
  const Span* span = page_map.FindInUse(PageOf(address));
  if (span == nullptr) return {};
  const size_t index = IndexIn(*span, address);
  return index < span->block_count() ? BlockAt(*span, index) : Block{};
}

void ForEachNotedBlock(void (*visit)(const Block&, void*), void* context) {
  for (Span* span = page_map.NextSpan(0); span != nullptr; span = page_map.NextSpan(span->end())) {
    if (span->notes.load() == nullptr) continue;
    for (size_t index = 0; index < span->block_count(); ++index) {
      const Block block = BlockAt(*span, index);
      if (*block.note != 0 || (span->sampled && *block.sample_note != 0)) visit(block, context);
    }
  }
}

void ForEachOwnRange(void (*visit)(const void*, size_t, void*), void* context) {
  for (const Span* span = page_map.NextSpan(0); span != nullptr;) {
    const uintptr_t start = span->address();
    Page end = span->first;
    for (; span != nullptr && span->first == end; span = page_map.NextSpan(end)) end = span->end();
    visit(reinterpret_cast<void*>(start), (end << kPageShift) - start, context);
  }
  metadata::ForEachMapping(visit, context);
  visit(&class_table, sizeof class_table, context);
  visit(&page_map, sizeof page_map, context);
  visit(&page_heap, sizeof page_heap, context);
}

}  // namespace tally::alloc
