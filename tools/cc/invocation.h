// What a command line of GCC or Clang asks for.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace tally::cc {

struct Invocation {
  // Looks into response files too.
  explicit Invocation(std::span<const std::string> arguments);

  bool compiles = false;      // C or C++, into code.
  bool reads_source = false;  // That, or only preprocesses it.
  bool links = false;
  bool links_in_part = false;  // -r
  bool is_static = false;
  bool names_library = false;
  bool is_probe = false;        // Of Autoconf, CMake or Meson.
  bool is_preprocessed = true;  // Every source is.
  bool has_old_passes = false;  // Clang then loads no pass plugin.
  bool has_hooks = false;
  bool chooses_debug_data = false;
  std::vector<std::string> target_options;
};

}  // namespace tally::cc
