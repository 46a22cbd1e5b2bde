// The gzip format, for up to kMaxFileBytes of content.
//
// By zlib, although libdeflate is linked too: that cannot stream, so it would need the memory for
// a whole file before it could tell that the file is too large, or merely cut off.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tally::pprof {

bool IsGzip(std::string_view bytes);
std::string Gunzip(std::string_view bytes);
// Nothing if it would be larger. Takes zlib's format too.
std::optional<std::string> GunzipAtMost(std::string_view bytes, size_t limit);
std::string Gzip(std::string_view bytes);

}  // namespace tally::pprof
