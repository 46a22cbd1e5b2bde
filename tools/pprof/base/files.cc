#include "tools/pprof/base/files.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>

#include "tools/pprof/base/error.h"

namespace tally::pprof {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

void WriteAll(std::string_view content, FILE* file, std::string_view name) {
  if (file == nullptr || std::fwrite(content.data(), 1, content.size(), file) != content.size() ||
      std::fflush(file) != 0) {
    Fail("cannot write {}: {}", name, std::strerror(errno));
  }
}

}  // namespace

std::string ReadFile(const std::string& path) {
  // Standard input may be a socket, which /dev/stdin cannot open.
  const File file(path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rbe"),
                  std::fclose);
  struct stat status {};
  if (!file || fstat(fileno(file.get()), &status) != 0) Fail("{}: {}", path, std::strerror(errno));
  const auto check_size = [&](size_t size) {
    if (size <= kMaxFileBytes) return;
    Fail("{}: the file is larger than the limit of {} MiB", path, kMaxFileBytes >> 20);
  };
  check_size(status.st_size);
  std::string bytes;
  bytes.reserve(status.st_size);
  std::array<char, 64 << 10> chunk;
  while (const size_t size = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    check_size(bytes.size() + size);
    bytes.append(chunk.data(), size);
  }
  if (std::ferror(file.get()) != 0) Fail("{}: {}", path, std::strerror(errno));
  return bytes;
}

void WriteFile(const std::string& path, std::string_view content) {
  const File file(std::fopen(path.c_str(), "wbe"), std::fclose);
  WriteAll(content, file.get(), path);
}

void WriteStandardOutput(std::string_view content) { WriteAll(content, stdout, "the report"); }

Descriptor::Descriptor(int number, std::string_view action) : number_(number) {
  if (number < 0) Fail("cannot {}: {}", action, std::strerror(errno));
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

MemoryFile::MemoryFile(std::string_view content)
    : descriptor_(memfd_create("tallyprof", MFD_CLOEXEC), "make a file in memory") {
  if (pwrite(descriptor(), content.data(), content.size(), 0) != std::ssize(content)) {
    Fail("cannot write a file in memory: {}", std::strerror(errno));
  }
}

std::string MemoryFile::Read() const {
  std::string content(lseek(descriptor(), 0, SEEK_END), '\0');
  content.resize(std::max<ssize_t>(0, pread(descriptor(), content.data(), content.size(), 0)));
  return content;
}

}  // namespace tally::pprof
