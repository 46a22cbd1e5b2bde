#include "lib/alloc/statistics.h"

#include <unistd.h>

#include "lib/alloc/central.h"
#include "lib/alloc/core.h"
#include "lib/alloc/metadata.h"
#include "lib/alloc/page_heap.h"
#include "lib/alloc/thread_cache.h"
#include "lib/base/environment.h"
#include "lib/base/log.h"

namespace tally::alloc {
namespace {

using Report = FixedText<2048>;

Report MakeReport() {
  constexpr std::string_view kRule = "------------------------------------------------\n";
  constexpr std::string_view kSumRule = "MALLOC:   ------------\n";
  const Statistics now = GetStatistics();
  Report report;
  const auto bytes_row = [&](char sign, size_t bytes, std::string_view label) {
    const size_t tenths = (bytes * 10 + (1 << 19)) >> 20;
    report << "MALLOC: " << sign << ' ' << Digits(bytes, 10, 12, ' ') << " ("
           << Digits(tenths / 10, 10, 5, ' ') << '.' << tenths % 10 << " MiB) " << label << '\n';
  };
  const auto count_row = [&](size_t count, std::string_view label) {
    report << "MALLOC:   " << Digits(count, 10, 12, ' ') << "              " << label << '\n';
  };
  report << kRule;
  bytes_row(' ', now.in_use, "Bytes in use by application");
  bytes_row('+', now.free_pages, "Bytes in page heap freelist");
  bytes_row('+', now.central, "Bytes in central cache freelist");
  bytes_row('+', now.transfer, "Bytes in transfer cache freelist");
  bytes_row('+', now.thread_caches, "Bytes in thread cache freelists");
  bytes_row('+', now.metadata, "Bytes in malloc metadata");
  report << kSumRule;
  bytes_row('=', now.physical(), "Actual memory used (physical + swap)");
  bytes_row('+', now.released_pages, "Bytes released to OS (aka unmapped)");
  report << kSumRule;
  bytes_row('=', now.heap + now.metadata, "Virtual address space used");
  report << "MALLOC:\n";
  count_row(now.cache_count, "Thread heaps in use");
  count_row(kPageSize, "Tcmalloc page size");
  report << kRule;
  return report;
}

[[gnu::destructor]] void PrintStatisticsAtExit() {
  if (GetVariable("MALLOCSTATS") != nullptr) PrintStatistics();
}

}  // namespace

Statistics GetStatistics() {
  LockAllocator();
  const ThreadCache::Totals caches = ThreadCache::GetTotals();
  const central::Totals small = central::GetTotals();
  const PageHeap::Totals pages = page_heap.GetTotals();
  UnlockAllocator();

  // A batch that a thread has just passed on may be counted in its cache too.
  const size_t cached = std::min(caches.bytes, small.out);
  return {
      .in_use = pages.large + small.out - cached,
      .thread_caches = cached,
      .transfer = small.loose,
      .central = pages.mapped - pages.dirty - pages.clean - pages.large - small.out - small.loose,
      .free_pages = pages.dirty,
      .released_pages = pages.clean,
      .heap = pages.mapped,
      .metadata = metadata::BytesHandedOut() + pages.mapped / kPageSize * sizeof(Span),
      .cache_count = caches.caches,
  };
}

void FormatStatistics(char* buffer, size_t capacity) {
  if (capacity != 0) buffer[MakeReport().view().copy(buffer, capacity - 1)] = '\0';
}

void PrintStatistics() { WriteAll(STDERR_FILENO, MakeReport().view()); }

void PrintStatisticsAsXml(FILE* file) {
  const Statistics now = GetStatistics();
  std::fprintf(file, R"(<malloc version="1">
<total type="fast" count="0" size="%zu"/>
<total type="rest" count="0" size="%zu"/>
<total type="mmap" count="0" size="0"/>
<system type="current" size="%zu"/>
<aspace type="total" size="%zu"/>
</malloc>
)",
               now.thread_caches + now.transfer + now.central, now.free_pages,
               now.heap - now.released_pages, now.heap);
}

}  // namespace tally::alloc
