// Decides where an optimised function counts, from the marks that are left in it.
//
// A call's mark and then an entry's mark are an inlined call. All such calls in a run of code that
// is always passed as a whole share one counter.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tools/plugins/common/table.h"

namespace tally::plugins {

struct Step {
  enum class Kind {
    kEnter,          // The mark at the start of `function`.
    kCall,           // The mark before `call`.
    kInherit,        // The mark at the start of a function that is not instrumented.
    kInheritedCall,  // The mark before one of its calls, which its own caller stands for.
    kRealCall,       // Control may not come back from it, unless it `returns_at_once`.
    kBarrier,        // Nor from this.
  };

  Kind kind;
  void* statement;

  // For a real call, `function` is set if the callee relies on its callers to count it, and `call`
  // if the statement itself tells. `is_movable` says that it may have left its mark behind.
  std::string_view function = {};
  std::string_view call = {};
  bool is_movable = false;
  void* inherit = nullptr;  // The statement of the kInherit that goes with a kInheritedCall.
  bool returns_at_once = false;
};

// Whether the symbol is of a standard function that frees memory. C++ has so many calls of these
// that a counter behind each would cost a tenth of the code.
bool IsDeallocation(std::string_view symbol);

struct Block {
  std::vector<Step> steps;
  std::vector<size_t> successors;  // None if the function ends here.
};

// Each of the lists is of things to put before a statement.
struct Plan {
  struct Count {
    void* statement;
    uint32_t counter;
  };
  struct Entry {
    void* statement;  // Null for the function's very start.
    Table::Entry entry;
  };
  struct Marker {
    void* statement;
    std::string_view call;
  };

  std::vector<Count> counts;
  std::vector<Entry> entries;
  std::vector<Marker> markers;
};

// The first block is the start, and has no predecessor. If the function `is_counted_by_callers`,
// they all are in this object and know it.
Plan MakePlan(const std::vector<Block>& blocks, bool is_counted_by_callers, Table& table);

}  // namespace tally::plugins
