#include "lib/unwind/inferred_row.h"

#include <execinfo.h>
#include <sys/mman.h>

#include <random>

#include "lib/base/memory.h"
#include "lib/unwind/code_reader.h"
#include "lib/unwind/expression.h"
#include "tests/support/catch.h"

namespace tally::test {
namespace {

// A page of random bytes between two that fault.
class Noise {
 public:
  Noise() { mprotect(start(), PageSize(), PROT_READ | PROT_WRITE); }
  ~Noise() { munmap(pages_, 3 * PageSize()); }

  uintptr_t Renew() {
    for (size_t index = 0; index < PageSize(); ++index) start()[index] = random_() % 256;
    return reinterpret_cast<uintptr_t>(start());
  }

 private:
  uint8_t* start() const { return static_cast<uint8_t*>(pages_) + PageSize(); }

  void* pages_ = mmap(nullptr, 3 * PageSize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::mt19937 random_{1};
};

TEST_CASE("noise as code or as an expression never faults", "[unwind]") {
  Noise noise;
  const RegisterFile registers(cpu::Here());
  StackReader stack(registers.sp());
  for (int round = 0; round < 4; ++round) {
    const uintptr_t start = noise.Renew(), end = start + PageSize();
    for (uintptr_t at = end - 4096; at <= end; ++at) {
      FrameRow row;
      int budget = 200;
      if (InferFrameRow(at, true, budget, row)) RegisterFile(registers).Leave(row, true, stack);
      CodeReader().CallBefore(at);
      dwarf::Evaluate({at, end}, at, registers, stack);
    }
    CHECK(!CodeReader().CallBefore(start));
  }
}

TEST_CASE("rows from the C library's code agree with its unwind data", "[unwind]") {
  const auto middle = reinterpret_cast<uintptr_t>(&backtrace);
  const Module& library = *FindModule(middle);
  CodeReader code;
  int calls = 0, agreed = 0, differed = 0;
  for (uintptr_t at = middle - 600'000; at < middle;) {
    const cpu::Instruction instruction = code.At(at);
    at += instruction.size != 0 ? instruction.size : cpu::kCallSizes.front();
    FrameRow known, inferred;
    if (instruction.flow != cpu::Instruction::Flow::kCall ||
        !ReadFrameRow(library, at - 1, known)) {
      continue;
    }
    ++calls;
    int budget = kInstructionBudget;
    if (!InferFrameRow(at, false, budget, inferred)) continue;
    if (inferred.cfa.reg != known.cfa.reg) continue;  // Either of two may serve.
    ++(inferred.cfa.offset == known.cfa.offset ? agreed : differed);
  }
  CAPTURE(calls, agreed, differed);
  CHECK(agreed > calls / 4);
  CHECK(differed < agreed / 200);
}

}  // namespace
}  // namespace tally::test
