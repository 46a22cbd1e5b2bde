#pragma once

#include <link.h>

#include <optional>
#include <string_view>

namespace tally {

// The header of one of the program's own sections. Those are not loaded, so this reads its file.
// `name` has fewer than 32 letters. Async-signal-safe.
std::optional<ElfW(Shdr)> FindProgramSection(std::string_view name);

}  // namespace tally
