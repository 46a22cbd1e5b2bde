// Where the heap's bytes are.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <limits>

namespace tally::alloc {

// The first six figures sum to `heap`.
struct Statistics {
  size_t in_use;
  size_t thread_caches;
  size_t transfer;  // Loose blocks in the central store.
  size_t central;   // The rest of the small spans.
  size_t free_pages;
  size_t released_pages;  // Given back, or never touched.
  size_t heap;
  size_t metadata;
  size_t cache_count;

  size_t physical() const { return heap + metadata - released_pages; }
};

Statistics GetStatistics();

// gperftools' report, cut to fit and NUL-terminated.
void FormatStatistics(char* buffer, size_t capacity);
void PrintStatistics();

// The totals of malloc_info.
void PrintStatisticsAsXml(FILE* file);

// For mallinfo and mallinfo2.
template <typename Info>
Info DescribeHeap() {
  Info info = {};
  const auto fit = [](size_t bytes) {
    return std::min<size_t>(bytes, std::numeric_limits<decltype(info.arena)>::max());
  };
  const Statistics statistics = GetStatistics();
  info.arena = fit(statistics.heap);
  info.uordblks = fit(statistics.in_use);
  info.fordblks = fit(statistics.free_pages + statistics.released_pages);
  info.fsmblks = fit(statistics.thread_caches + statistics.transfer + statistics.central);
  return info;
}

}  // namespace tally::alloc
