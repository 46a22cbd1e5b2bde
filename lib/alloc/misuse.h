#pragma once

#include <cstdlib>
#include <string_view>

#include "lib/base/log.h"

namespace tally::alloc {

inline constexpr std::string_view kInvalidFree = "Attempt to free invalid pointer";

[[noreturn, gnu::cold, gnu::noinline]] inline void DieOfMisuse(std::string_view attempt,
                                                               const void* pointer,
                                                               std::string_view reason) {
  LogLine() << "tcmalloc: " << attempt << " " << Address{pointer} << " (" << reason << ')';
  std::abort();
}

}  // namespace tally::alloc
