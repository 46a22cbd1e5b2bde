#include "lib/alloc/extension.h"

#include <gperftools/nallocx.h>
#include <gperftools/tcmalloc.h>

#include <bit>
#include <optional>
#include <string_view>

#include "lib/alloc/checks.h"
#include "lib/alloc/core.h"
#include "lib/alloc/observer.h"
#include "lib/alloc/settings.h"
#include "lib/alloc/statistics.h"
#include "lib/alloc/thread_cache.h"

namespace tally::alloc {
namespace {

constinit Immortal<Extension> plain_extension;
constinit std::atomic<MallocExtension*> current_extension = &plain_extension.object;

constexpr std::string_view kDecommit = "tcmalloc.aggressive_memory_decommit";
constexpr std::string_view kSampleGap = "tcmalloc.sample_parameter";

Relaxed<size_t>* FindSetting(std::string_view name) {
  if (name == "tcmalloc.max_total_thread_cache_bytes") return &settings.total_cache_bytes;
  if (name == "tcmalloc.min_per_thread_cache_bytes") return &settings.least_cache_bytes;
  if (name == "tcmalloc.heap_limit_mb") return &settings.heap_limit_megabytes;
  return nullptr;
}

std::optional<size_t> FindProperty(std::string_view name) {
  if (const Relaxed<size_t>* setting = FindSetting(name)) return size_t{*setting};
  if (name == kDecommit) return bool{settings.release_at_once};
  if (name == kSampleGap) return SampleGap();

  const Statistics now = GetStatistics();
  const std::pair<std::string_view, size_t> figures[] = {
      {"generic.current_allocated_bytes", now.in_use},
      {"generic.heap_size", now.heap},
      {"generic.total_physical_bytes", now.physical()},
      {"tcmalloc.pageheap_free_bytes", now.free_pages},
      {"tcmalloc.pageheap_unmapped_bytes", now.released_pages},
      {"tcmalloc.pageheap_committed_bytes", now.heap - now.released_pages},
      {"tcmalloc.slack_bytes", now.free_pages + now.released_pages},
      {"tcmalloc.current_total_thread_cache_bytes", now.thread_caches},
      {"tcmalloc.thread_cache_free_bytes", now.thread_caches},
      {"tcmalloc.transfer_cache_free_bytes", now.transfer},
      {"tcmalloc.central_cache_free_bytes", now.central},
      {"tcmalloc.impl.thread_cache_count", now.cache_count},
  };
  for (const auto& [known, value] : figures) {
    if (name == known) return value;
  }
  return std::nullopt;
}

bool Verify(const void* pointer, Family family) {
  if (pointer != nullptr) front::CheckBlock(pointer, family);
  return true;
}

}  // namespace

bool Extension::VerifyAllMemory() {
  front::CheckAllBlocks([](size_t, void*) {}, nullptr);
  return true;
}

bool Extension::VerifyNewMemory(const void* pointer) { return Verify(pointer, Family::kNew); }
bool Extension::VerifyArrayNewMemory(const void* pointer) {
  return Verify(pointer, Family::kNewArray);
}
bool Extension::VerifyMallocMemory(const void* pointer) { return Verify(pointer, Family::kMalloc); }

bool Extension::MallocMemoryStats(int* blocks, size_t* total, int* histogram) {
  MallocExtension::MallocMemoryStats(blocks, total, histogram);
  auto count = [&](size_t size) {
    ++*blocks;
    *total += size;
    ++histogram[std::bit_width(size)];
  };
  front::CheckAllBlocks(
      [](size_t size, void* context) { (*static_cast<decltype(count)*>(context))(size); }, &count);
  return true;
}

void Extension::GetStats(char* buffer, int buffer_length) {
  FormatStatistics(buffer, std::max(buffer_length, 0));
}

bool Extension::GetNumericProperty(const char* property, size_t* value) {
  const std::optional<size_t> found = property != nullptr ? FindProperty(property) : std::nullopt;
  if (found) *value = *found;
  return found.has_value();
}

bool Extension::SetNumericProperty(const char* property, size_t value) {
  if (property == nullptr) return false;
  if (Relaxed<size_t>* setting = FindSetting(property)) {
    *setting = value;
    ThreadCache::Surrender();  // Other threads come down to a new limit as they trim their caches.
  } else if (property == kDecommit) {
    settings.release_at_once = value != 0;
  } else if (property == kSampleGap) {
    SetSampleGap(value);
  } else {
    return false;
  }
  return true;
}

void Extension::MarkThreadIdle() { ThreadCache::Surrender(); }
void Extension::MarkThreadTemporarilyIdle() { ThreadCache::Surrender(); }
void Extension::MarkThreadBusy() { ThreadCache::Obtain(); }
size_t Extension::GetThreadCacheSize() { return ThreadCache::Current().CachedBytes(); }

void Extension::ReleaseToSystem(size_t num_bytes) { ReleaseMemory(num_bytes); }
void Extension::SetMemoryReleaseRate(double rate) { settings.release_rate = rate; }
double Extension::GetMemoryReleaseRate() { return settings.release_rate; }

size_t Extension::GetEstimatedAllocatedSize(size_t size) {
  return std::max(tc_nallocx(size, 0), size);
}

size_t Extension::GetAllocatedSize(const void* pointer) {
  return tc_malloc_size(const_cast<void*>(pointer));
}

MallocExtension::Ownership Extension::GetOwnership(const void* pointer) {
  return IsInHeap(pointer) ? kOwned : kNotOwned;
}

}  // namespace tally::alloc

MallocExtension* MallocExtension::instance() {
  tally::alloc::EnsureStarted();
  return tally::alloc::current_extension;
}

void MallocExtension::Register(MallocExtension* implementation) {
  if (implementation != nullptr) tally::alloc::current_extension = implementation;
}
