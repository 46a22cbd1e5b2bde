// Marks and inline assembly as GIMPLE statements.
#pragma once

#include <optional>

#include "tools/plugins/common/assembly.h"
#include "tools/plugins/gcc/gcc.h"

namespace tally::plugins::gcc {

#ifdef TARGET_X32  // Only the headers for x86 define it.
inline constexpr Cpu kCpu = Cpu::kX86_64;
#else
inline constexpr Cpu kCpu = Cpu::kAarch64;
#endif

inline constexpr char kUnitLabel[] = ".Ltallyprof_unit";
inline constexpr char kSitesLabel[] = ".Ltallyprof_sites";

// A call of an internal function that does nothing, which the inliner takes as free. It reads a
// volatile byte, so that it is neither dropped nor merged, and keeps no other memory from changing.
struct Mark {
  enum class Kind : char {
    kEnter = 'E',
    kCall = 'C',
    kInherit = 'I',
    kInheritedCall = 'i',  // Its value is the result of the kInherit.
    kMarker = 'M',         // Before a real call, once the plan is made.
    kFence = 'F',          // Only a side effect.
  };

  static std::optional<Mark> In(const gimple* statement);
  gcall* Build(location_t location) const;

  Kind kind;
  std::string_view text = {};
  tree value = nullptr;
};

// The trees that GCC's garbage collector must keep.
extern const ggc_root_tab kRoots[];

// False for what the compiler may turn into a few instructions.
bool IsRealCall(const gimple* statement);

std::string_view SymbolOf(tree declaration);

// The text of the FunctionMark of an instrumented function, which its clones keep. Empty if none.
std::string_view MarkOf(tree function);
void SetMarkOf(tree function, std::string_view text);

void InsertBefore(gimple* statement, gimple_seq code);
void InsertAtStart(function* body, gimple_seq code);
void Remove(gimple* statement);

// Both add to `code`.
gasm* AddAssembly(gimple_seq& code, const Assembly& assembly, const std::vector<tree>& inputs,
                  location_t location);
tree AddReturnAddress(gimple_seq& code);

}  // namespace tally::plugins::gcc
