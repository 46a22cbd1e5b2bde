// The three formats in which ELF files hold compressed data.
//
// libdw would inflate sections itself, but with zlib, which is much slower than libdeflate, and it
// knows zstd only from release 0.189 on, and only if it was built with it.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tally::pprof {

// Null unless `packed` is intact and gives just `size` bytes.
std::unique_ptr<char[]> UnpackZlib(std::string_view packed, size_t size);
std::unique_ptr<char[]> UnpackZstd(std::string_view packed, size_t size);

// Nothing unless `packed` is intact and gives at most kMaxFileBytes.
std::optional<std::string> UnpackXz(std::string_view packed);

}  // namespace tally::pprof
