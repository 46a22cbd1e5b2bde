// Turns copies of another process's stacks into addresses, with elfutils.
#pragma once

#include <elfutils/libdwfl.h>

#include <vector>

#include "tools/tallyprof/attach/code_map.h"
#include "tools/tallyprof/attach/stack_copy.h"

namespace tally::launcher {

// For the code as it is now: make a new one when that has changed.
class Unwinder {
 public:
  explicit Unwinder(const CodeMap& code);
  Unwinder(const Unwinder&) = delete;
  ~Unwinder() { dwfl_end(session_); }

  struct Stack {
    std::vector<uint64_t> addresses;  // Each inside its instruction, the innermost first.
    bool is_whole = false;
  };
  Stack Unwind(StackCopy copy);

  // From the file's own symbols. Empty if there is none.
  std::string_view SymbolAt(uint64_t address) const;

 private:
  Stack Walk(const StackCopy& copy);
  bool IsOutermost(uint64_t address) const;
  static bool ReadWord(Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* self);
  static bool SetRegisters(Dwfl_Thread* thread, void* self);

  const CodeMap& code_;
  Dwfl* const session_;

  // During a walk.
  const StackCopy* copy_ = nullptr;
  uint64_t highest_read_ = 0;
};

}  // namespace tally::launcher
