// A function as one module describes it, before it is matched with its copies in others.
#pragma once

#include <string>
#include <vector>

#include "tools/pprof/profile/profile.h"

namespace tally::pprof {

struct SourceFunction {
  bool IsHook() const { return names.name.starts_with("__cyg_profile_func_"); }

  Function names;  // Its `file` is not set.
  std::string file;

  // Functions of one full name are the same if their scopes are. A public function has a scope
  // only if it is known to be defined in a source file, not a header; without one it is the same
  // as any public function of its name.
  bool is_public = true;
  std::string scope;

  // The debug data says less than a symbol would, as with -gline-tables-only.
  bool is_vague = false;
  bool is_region = false;      // The compiler made it of an OpenMP construct in another function.
  std::string_view coroutine;  // The symbol of the one whose body this is, if any.
};

struct SourceFrame {
  const SourceFunction* function;
  const std::string* file;
  int line;
};

// Code that the compiler has moved out of its function. Entering it is not a call.
enum class CodePart { kNone, kResumption, kRegion };

// What is at one address. All of it lives as long as the module.
struct SourceFrames {
  std::vector<SourceFrame> frames;  // Innermost first; all but the last are inlined.
  bool has_debug_data = false;
  bool is_from_clang = false;
  std::vector<const SourceFunction*> called{};  // With Detail::kCalls; null if not named.
  CodePart part = CodePart::kNone;
};

}  // namespace tally::pprof
