// Files without stdio. Async-signal-safe, and never a cancellation point. Failures set errno.
#pragma once

#include <fcntl.h>

#include <span>
#include <string_view>

#include "lib/base/system.h"

namespace tally {

// These go to the kernel directly, since glibc's versions can act on a pending cancellation.
inline int OpenFile(const char* path, int flags) {
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0666));
}
inline void CloseFile(int descriptor) { syscall(SYS_close, descriptor); }

// Writes all of `bytes`. If signals are blocked, the SIGPIPE or SIGXFSZ of a failed write does not
// reach the program.
bool WriteAll(int descriptor, std::string_view bytes);

// False if a write would still block after so long.
bool AwaitWritable(int descriptor, int64_t nanoseconds);

// A file that is read in pieces, such as one under /proc.
class InputFile {
 public:
  explicit InputFile(const char* path) : descriptor_(OpenFile(path, O_RDONLY)) {}
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() {
    if (descriptor_ >= 0) CloseFile(descriptor_);
  }

  // The next bytes, in `buffer`. Empty at the end, or if the file could not be read.
  std::string_view Read(std::span<char> buffer) const {
    const long size = syscall(SYS_read, descriptor_, buffer.data(), buffer.size());
    return {buffer.data(), size > 0 ? static_cast<size_t>(size) : 0};
  }

  // Returns how many bytes it has read: 0 on failure.
  size_t ReadAt(uint64_t offset, void* buffer, size_t size) const {
    const long done = syscall(SYS_pread64, descriptor_, buffer, size, offset);
    return done > 0 ? done : 0;
  }

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

}  // namespace tally
