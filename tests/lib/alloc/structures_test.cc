#include <set>

#include "lib/alloc/free_spans.h"
#include "tests/support/random.h"

namespace tally::alloc {
namespace {

TEST_CASE("each size has the smallest class that holds it and keeps its alignment", "[alloc]") {
  size_t wrong = 0;
  for (size_t size = 1; size <= kMaxSmallSize; ++size) {
    const size_t given = kClasses[ClassFor(size)].size;
    const size_t alignment = size & -size;
    wrong += given < size || kClasses[ClassFor(size) - 1].size >= size || given % alignment != 0;
  }
  CHECK(wrong == 0);
}

TEST_CASE("the reciprocal tells block starts from all other addresses", "[alloc]") {
  for (size_t size_class = 1; size_class < kClassCount; ++size_class) {
    const SizeClass& sizes = kClasses[size_class];
    size_t wrong = 0;
    for (size_t offset = 0; offset < (sizes.pages + 1) * kPageSize; ++offset) {
      const size_t index = offset / sizes.size;
      wrong += sizes.IndexAt(offset) != index;
      wrong += sizes.IsBlockStart(offset) != (offset % sizes.size == 0 && index < sizes.blocks);
    }
    CAPTURE(sizes.size);
    CHECK(wrong == 0);
  }
}

TEST_CASE("free spans are found by length", "[alloc]") {
  test::ForGrowingSizes([](test::Random& random, size_t size) {
    const auto length = [&] { return 1 + random.Below((2U << random.Below(30)) - 1); };
    Span spans[16] = {};
    FreeSpans free_spans;
    std::set<Span*> model;
    for (size_t step = 0; step < size; ++step) {
      Span* span = &spans[random.Below(16)];
      if (model.erase(span) != 0) {
        free_spans.Remove(span);
      } else {
        span->pages = length();
        free_spans.Insert(span);
        model.insert(span);
      }

      const size_t wanted = length();
      size_t best = SIZE_MAX;
      size_t total = 0;
      for (const Span* each : model) {
        if (each->pages >= wanted) best = std::min<size_t>(best, each->pages);
        total += each->pages;
      }
      const Span* fit = free_spans.FindFit(wanted);
      REQUIRE((fit == nullptr) == (best == SIZE_MAX));
      if (fit != nullptr) REQUIRE((fit->pages >= wanted && fit->pages <= best + best / 8));
      REQUIRE(free_spans.pages() == total);

      std::set<Span*> listed;
      for (Span* each = free_spans.Longest(); each != nullptr; each = free_spans.Shorter(each)) {
        REQUIRE(listed.insert(each).second);
      }
      REQUIRE(listed == model);
    }
  });
}

}  // namespace
}  // namespace tally::alloc
