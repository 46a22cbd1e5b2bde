#include "tests/lib/heap/scenarios.h"
#include "tests/support/catch.h"

namespace tally::test {
namespace {

TEST_CASE("the debug libraries name each misuse and abort", "[debug]") {
  const Scenarios program(
      "debug", "misuse",
      GENERATE("-ltcmalloc_debug", "-ltcmalloc_minimal_debug", "-static -ltcmalloc_minimal_debug"));
  const std::string before = "memory stomping bug: a word before object at 0x";
  const std::string wild = "memory allocation bug: object at 0x";
  const std::string mismatch = "memory allocation/deallocation mismatch at 0x";
  const std::string late = "Memory was written to after being freed.";
  const std::pair<std::string, std::string> misuses[] = {{"stomp -1", before},
                                                         {"stomp -32", before},
                                                         {"stomp 24", "a word after"},
                                                         {"double_free", "has already been freed"},
                                                         {"free_inside", wild},
                                                         {"free_global", wild},
                                                         {"delete_malloced", mismatch},
                                                         {"free_new", mismatch},
                                                         {"delete_array", mismatch},
                                                         {"realloc_new", mismatch},
                                                         {"write_after_free", late},
                                                         {"write_after_free and_go_on", late},
                                                         {"delete_wrong_size", mismatch},
                                                         {"verify_other_family", mismatch},
                                                         {"verify_stomped", "a word after"},
                                                         {"verify_stomped alone", "a word after"}};
  for (const auto& [scenario, message] : misuses) {
    CAPTURE(scenario);
    const Result result = program.Run("./misuse " + scenario);
    CHECK(result.status == 134);
    CHECK_THAT(result.err, Contains(message));
  }
}

TEST_CASE("sound programs run under every setting", "[debug]") {
  const Scenarios program("debug", "misuse", "-ltcmalloc_debug");
  CHECK(program.Must("./misuse patterns && ./misuse stomp 23 && echo ok") == "ok\n");
  for (const std::string setting :
       {"", "TCMALLOC_PAGE_FENCE=1", "TCMALLOC_MAX_FREE_QUEUE_SIZE=0"}) {
    CHECK_THAT(program.Must("HEAPCHECK=normal HEAP_CHECK_DUMP_DIRECTORY=. HEAPPROFILE=hp " +
                            setting + " ./misuse sound_use 2>&1"),
               Contains("No leaks found"));
  }
}

TEST_CASE("reuse waits as long as the settings say, and a fence faults at once", "[debug]") {
  const Scenarios program("debug", "misuse", "-ltcmalloc_minimal_debug");
  CHECK(std::stoi(program.Must("./misuse reuse")) > 9'000'000);
  CHECK(std::stoi(program.Must("TCMALLOC_MAX_FREE_QUEUE_SIZE=100000 ./misuse reuse")) < 1'000'000);
  CHECK(program.Must("TCMALLOC_RECLAIM_MEMORY=false ./misuse reuse").empty());
  CHECK(program.Run("TCMALLOC_PAGE_FENCE=1 ./misuse read_past_end").status == 139);
}

TEST_CASE("the Verify functions pass and count whole blocks, while threads allocate", "[debug]") {
  const Scenarios program("debug", "misuse", "-ltcmalloc_minimal_debug");
  const std::string setting = GENERATE("MAX_FREE_QUEUE_SIZE=0", "PAGE_FENCE=1");
  CHECK(program.Run("TCMALLOC_" + setting + " ./misuse verify_whole").status == 0);
}

}  // namespace
}  // namespace tally::test
