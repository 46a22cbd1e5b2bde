#include "tools/pprof/base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"

namespace tally::pprof {
namespace {

constexpr size_t kChunkBytes = 64 << 10;

// Hands the decompressed data to `take`, piece by piece, until that returns false.
template <typename Take>
void Inflate(std::string_view bytes, Take take) {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 32) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  std::array<char, kChunkBytes> chunk;
  for (;;) {
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) Fail("the file is cut off inside its gzip data");
    if (status != Z_OK && status != Z_STREAM_END) Fail("the gzip data is damaged");
    if (!take(std::string_view(chunk.data(), chunk.size() - stream.avail_out))) return;
    if (status != Z_STREAM_END) continue;
    if (!IsGzip(bytes.substr(bytes.size() - stream.avail_in))) return;
    inflateReset(&stream);
  }
}

}  // namespace

bool IsGzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

// Measures first, so that a file past the limit is refused without taking any memory.
std::optional<std::string> GunzipAtMost(std::string_view bytes, size_t limit) {
  size_t size = 0;
  Inflate(bytes, [&](std::string_view piece) { return (size += piece.size()) <= limit; });
  if (size > limit) return std::nullopt;
  std::string result;
  result.reserve(size);
  Inflate(bytes, [&](std::string_view piece) { return result.append(piece).size() < size; });
  return result;
}

std::string Gunzip(std::string_view bytes) {
  std::optional<std::string> result = GunzipAtMost(bytes, kMaxFileBytes);
  if (!result) Fail("it decompresses to more than the limit of {} MiB", kMaxFileBytes >> 20);
  return std::move(*result);
}

std::string Gzip(std::string_view bytes) {
  z_stream stream{};
  if (bytes.size() > kMaxFileBytes) Fail("the profile would exceed {} MiB", kMaxFileBytes >> 20);
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  std::string out(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

}  // namespace tally::pprof
