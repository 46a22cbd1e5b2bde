#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
#include <cstdio>

namespace {

// Prints the line that tools/bootstrap adds up.
struct TotalsListener : Catch::TestEventListenerBase {
  using TestEventListenerBase::TestEventListenerBase;

  void testRunEnded(const Catch::TestRunStats& stats) override {
    const Catch::Counts& cases = stats.totals.testCases;
    std::printf("%zu passed, %zu failed\n", cases.passed, cases.failed);
  }
};

}  // namespace

CATCH_REGISTER_LISTENER(TotalsListener)
