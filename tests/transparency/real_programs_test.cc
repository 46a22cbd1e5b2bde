// Debian's own programs, each under each mode.
#include <sstream>

#include "tests/support/catch.h"
#include "tests/support/sandbox.h"
#include "tests/transparency/messages.h"

namespace tally::test {
namespace {

struct Mode {
  const char* name;
  const char* words;        // Go before the program. Profiles belong in the folder $out.
  const char* pprof_flags;  // Null if there is no profile to check.
};

constexpr Mode kModes[] = {
    {"CPU time", "env LD_PRELOAD=libprofiler.so CPUPROFILE=$out/p", ""},
    {"timeline, with wall time and contention",
     "env LD_PRELOAD=libprofiler.so CPUPROFILE=$out/p CPUPROFILE_TIMELINE=1",
     "--sample_index=wall"},
    {"wall time by signal", "env LD_PRELOAD=libprofiler.so CPUPROFILE=$out/p CPUPROFILE_REALTIME=1",
     ""},
    {"allocator", "env LD_PRELOAD=libtcmalloc.so", nullptr},
    {"heap profiler", "env LD_PRELOAD=libtcmalloc.so HEAPPROFILE=$out/p", "--alloc_objects"},
    {"launcher", "tallyprof -o $out/p --", ""},
    {"attached", "$(gcc $programs/attached.c -o attached && echo $PWD/attached) $out", nullptr},
};

// The output, the exit status and the program's own messages.
std::string RunWorkload(const Sandbox& sandbox, const std::string& program, const char* words) {
  const std::string output = sandbox.Must(
      "out=$PWD/profiles; mkdir -m 777 $out; export CPUPROFILE_FREQUENCY=1000\n"
      "programs=$TALLY_SOURCE/tests/transparency/programs; $programs/workloads " +
      program + " " + words + " && flock $out true");
  return output + WithoutRoutineLines(sandbox.Read("messages"));
}

// `stack` is a line of `pprof --collapsed`. A stripped program has no name for its entry point.
bool IsWhole(const std::string& stack) {
  std::istringstream frames(stack.substr(0, stack.rfind(' ')));
  std::string root;
  std::string second;
  std::getline(frames, root, ';');
  std::getline(frames, second, ';');
  for (const char* entry : {"_start", "_dl_start_user", "clone", "clone3", "__clone", "__clone3",
                            "[unsampled CPU time]", "[waiting at an unknown place]"}) {
    if (root == entry) return true;
  }
  return second.starts_with("__libc_start_main") || second == "tallyprof_start_main";
}

void CheckProfiles(const Sandbox& sandbox, const std::string& flags) {
  std::istringstream stacks(sandbox.Must("pprof --collapsed " + flags + " profiles/*"));
  size_t whole = 0;
  std::string broken;
  for (std::string stack; std::getline(stacks, stack);) {
    if (!IsWhole(stack)) {
      broken += stack.substr(0, 200) + '\n';
    } else if (!stack.starts_with('[')) {
      ++whole;
    }
  }
  CHECK(whole > 0);
  CHECK(broken.substr(0, 2000) == "");
}

void CheckUnderEachMode(const std::string& program) {
  const std::string expected = RunWorkload(Sandbox(), program, "");
  REQUIRE_THAT(expected, Contains("status ") && !Contains("status 12"));  // 126, 127: it never ran.
  for (const Mode& mode : kModes) {
    INFO(program << " under " << mode.name);
    const Sandbox sandbox;
    CHECK(RunWorkload(sandbox, program, mode.words) == expected);
    if (mode.pprof_flags != nullptr) CheckProfiles(sandbox, mode.pprof_flags);
  }
}

TEST_CASE("real programs behave as without us, and their stacks are whole", "[transparency]") {
  for (const char* program :
       {"bash",    "dash", "zsh",  "python", "perl", "awk", "git",   "make",   "gcc",   "sqlite",
        "openssl", "xz",   "gzip", "sort",   "sed",  "jq",  "cmake", "stress", "redis", "nginx"}) {
    SECTION(program) { CheckUnderEachMode(program); }
  }
}

}  // namespace
}  // namespace tally::test
