#include "tools/pprof/read/read.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "tools/pprof/profile/error.h"
#include "tools/pprof/profile/limits.h"
#include "tools/pprof/profile/strings.h"

namespace tally::pprof {
namespace {

constexpr std::string_view kGzipMagic = "\x1f\x8b";
constexpr size_t kChunkBytes = 64 << 10;

// Hands the decompressed data to `take`, piece by piece.
template <typename Take>
void Inflate(std::string_view bytes, Take take) {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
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
    take(std::string_view(chunk.data(), chunk.size() - stream.avail_out));
    if (status != Z_STREAM_END) continue;
    if (!bytes.substr(bytes.size() - stream.avail_in).starts_with(kGzipMagic)) return;
    inflateReset(&stream);
  }
}

// Measures first, so that a file past the limit is refused without taking any memory.
std::string Gunzip(std::string_view bytes) {
  size_t size = 0;
  Inflate(bytes, [&](std::string_view piece) {
    size += piece.size();
    if (size > kMaxProfileBytes) {
      Fail("it decompresses to more than the limit of {} MiB", kMaxProfileBytes >> 20);
    }
  });
  std::string result;
  result.reserve(size);
  Inflate(bytes, [&](std::string_view piece) { result += piece; });
  return result;
}

Profile ReadUncompressed(std::string_view bytes) {
  if (bytes.empty()) {
    Fail("the file is empty: the program may still be running, or was killed before it wrote it");
  }
  if (bytes.starts_with("\177ELF")) {
    Fail("this is a program, not a profile: the order is `pprof [options] PROGRAM PROFILE`");
  }
  if (IsLegacyCpu(bytes)) return ReadLegacyCpu(bytes);
  Consume(bytes, "\xef\xbb\xbf");  // Editors put it before text.
  if (IsHeapText(bytes)) return ReadHeapText(bytes);
  if (IsRaw(bytes)) return ReadRaw(bytes);
  if (IsProto(bytes)) return ReadProto(bytes);
  Fail("not a profile: expected gperftools' CPU or heap format, or profile.proto");
}

}  // namespace

std::string ReadFile(const std::string& path) {
  // Standard input may be a socket, which /dev/stdin cannot open.
  const std::unique_ptr<FILE, int (*)(FILE*)> file(
      path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rbe"), std::fclose);
  struct stat status {};
  if (!file || fstat(fileno(file.get()), &status) != 0) Fail("{}: {}", path, std::strerror(errno));
  const auto check_size = [&](size_t size) {
    if (size <= kMaxProfileBytes) return;
    Fail("{}: the file is larger than the limit of {} MiB", path, kMaxProfileBytes >> 20);
  };
  check_size(status.st_size);
  std::string bytes;
  bytes.reserve(status.st_size);
  std::array<char, kChunkBytes> chunk;
  while (const size_t size = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    check_size(bytes.size() + size);
    bytes.append(chunk.data(), size);
  }
  if (std::ferror(file.get()) != 0) Fail("{}: {}", path, std::strerror(errno));
  return bytes;
}

Profile ReadProfile(std::string_view bytes, std::string_view name) {
  try {
    Profile profile =
        bytes.starts_with(kGzipMagic) ? ReadUncompressed(Gunzip(bytes)) : ReadUncompressed(bytes);
    profile.CheckLimits();
    return profile;
  } catch (const Error& error) {
    Fail("{}: {}", name, error.what());
  }
}

}  // namespace tally::pprof
