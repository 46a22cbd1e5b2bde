// The instructions that count, as inline assembly for either compiler. lib/base/cpu_marks.h
// recognises them, and lib/base/cpu_*.S has the code that an entry goes to.
#pragma once

#include <string>
#include <vector>

#include "tools/plugins/common/table.h"

namespace tally::plugins {

enum class Cpu { kX86_64, kAarch64 };

// In the text, @0 to @9 are the operands: the temporaries, and then the inputs. @U is the address
// of the object's abi::Unit, and @S that of its sites. All change the flags.
struct Assembly {
  std::string text;
  int temporaries = 0;
  const char* input_constraint = "r";  // As GCC spells it.
  std::vector<std::string> changed_registers = {};
};

// Its temporary is the address of the object's counters, which holds once an entry has run.
Assembly CountersCode(Cpu cpu);

// Its inputs are that address, and the amount unless that is 1.
Assembly CountCode(Cpu cpu, uint32_t counter, bool has_amount);

// Its input is the function's return address.
Assembly EntryCode(Cpu cpu, const Table::Entry& entry);

Assembly MarkerCode(Cpu cpu, uint32_t site);

// Its temporary is the site's abi::Gate.
Assembly GateCode(Cpu cpu, uint32_t site);

// A marker that leaves an abi::CallNote. It has 0 to 2 inputs: the origin and the target.
Assembly NoteCode(Cpu cpu, uint32_t site, int inputs);

}  // namespace tally::plugins
