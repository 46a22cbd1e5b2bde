#include "lib/unwind/frame_row.h"

#include <execinfo.h>

#include <random>

#include "tests/support/catch.h"

namespace tally::test {
namespace {

TEST_CASE("wrong unwind data is never read past its segment", "[unwind]") {
  const auto here = reinterpret_cast<uintptr_t>(&backtrace);
  const Module& real = *FindModule(here);
  const auto index = reinterpret_cast<uintptr_t>(UnwindIndexOf(real));
  ElfW(Phdr) segments[2] = {};
  for (const auto& segment : real.segments) {
    if (segment.p_type == PT_GNU_EH_FRAME) segments[0] = segment;
    if (segment.p_type == PT_LOAD && index - real.bias - segment.p_vaddr < segment.p_filesz)
      segments[1] = segment;
  }
  const auto* original = reinterpret_cast<const char*>(real.bias + segments[1].p_vaddr);
  std::vector<char> copy(original, original + segments[1].p_filesz);
  Module moved = real;
  moved.segments = segments;
  moved.bias = reinterpret_cast<uintptr_t>(copy.data()) - segments[1].p_vaddr;
  const uintptr_t pc = here - real.bias + moved.bias;
  FrameRow intact;
  REQUIRE(ReadFrameRow(moved, pc, intact));
  REQUIRE(intact.function_start == pc);

  std::mt19937 random(1);
  const size_t tables = index - real.bias - segments[1].p_vaddr;
  for (int round = 0; round < 20000; ++round) {
    copy[tables + 12 + random() % (copy.size() - tables - 12)] = static_cast<char>(random());
    const uintptr_t address = pc - random() % 500000;
    if (FrameRow row; ReadFrameRow(moved, address, row)) {
      REQUIRE(address - row.function_start < row.function_end - row.function_start);
    }
  }
}

}  // namespace
}  // namespace tally::test
