// Whole files, on disk and in memory.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

namespace tally::pprof {

constexpr size_t kMaxFileBytes = size_t{1} << 30;

// The bytes of a file or pipe, up to kMaxFileBytes. "-" is standard input.
std::string ReadFile(const std::string& path);

void WriteFile(const std::string& path, std::string_view content);
void WriteStandardOutput(std::string_view content);

// Owns a file descriptor.
class Descriptor {
 public:
  // Takes the result of a system call, and fails with "cannot ACTION" if that did.
  Descriptor(int number, std::string_view action);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

// Carries data to or from another program. Unlike a pipe, it cannot fill up and block.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view content = {});

  int descriptor() const { return descriptor_.get(); }
  std::string Read() const;

 private:
  Descriptor descriptor_;
};

}  // namespace tally::pprof
