#include "tools/pprof/symbols/decompress.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include <algorithm>
#include <new>

#include "tools/pprof/base/files.h"

namespace tally::pprof {
namespace {

// A damaged header may ask for any size. make_unique would also zero it.
std::unique_ptr<char[]> Allocate(size_t size, size_t packed_size, size_t best_ratio) {
  return std::unique_ptr<char[]>(size / best_ratio > packed_size ? nullptr
                                                                 : new (std::nothrow) char[size]);
}

}  // namespace

std::unique_ptr<char[]> UnpackZlib(std::string_view packed, size_t size) {
  constexpr size_t kBestRatio = 1032;
  std::unique_ptr<char[]> content = Allocate(size, packed.size(), kBestRatio);
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!content || !inflater ||
      libdeflate_zlib_decompress(inflater.get(), packed.data(), packed.size(), content.get(), size,
                                 nullptr) != LIBDEFLATE_SUCCESS) {
    return nullptr;
  }
  return content;
}

std::unique_ptr<char[]> UnpackZstd(std::string_view packed, size_t size) {
  constexpr size_t kBestRatio = 32 << 10;
  std::unique_ptr<char[]> content = Allocate(size, packed.size(), kBestRatio);
  if (!content || ZSTD_decompress(content.get(), size, packed.data(), packed.size()) != size) {
    return nullptr;
  }
  return content;
}

std::optional<std::string> UnpackXz(std::string_view packed) {
  constexpr size_t kFirstBytes = 64 << 10;
  lzma_stream stream = LZMA_STREAM_INIT;
  const std::unique_ptr<lzma_stream, decltype(&lzma_end)> owner(&stream, lzma_end);
  lzma_ret status = lzma_stream_decoder(&stream, kMaxFileBytes, 0);
  stream.next_in = reinterpret_cast<const uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  std::string content;
  while (status == LZMA_OK && stream.total_out < kMaxFileBytes) {
    content.resize(std::clamp<size_t>(2 * stream.total_out, kFirstBytes, kMaxFileBytes));
    stream.next_out = reinterpret_cast<uint8_t*>(content.data()) + stream.total_out;
    stream.avail_out = content.size() - stream.total_out;
    status = lzma_code(&stream, LZMA_FINISH);
  }
  if (status != LZMA_STREAM_END) return std::nullopt;
  content.resize(stream.total_out);
  return content;
}

}  // namespace tally::pprof
