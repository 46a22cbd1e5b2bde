// Files without stdio. Async-signal-safe, and never a cancellation point. Failures set errno.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <span>
#include <string_view>

#include "lib/base/system.h"

namespace tally {

// These go to the kernel directly, since glibc's versions can act on a pending cancellation.
inline int OpenFile(const char* path, int flags, int folder = AT_FDCWD) {
  return static_cast<int>(syscall(SYS_openat, folder, path, flags | O_CLOEXEC, 0666));
}
inline void CloseFile(int descriptor) { syscall(SYS_close, descriptor); }

// Of the file at `path` itself, if that is a link; of `folder`, if `path` is empty.
inline bool ReadStatus(int folder, const char* path, struct stat& status) {
  return syscall(SYS_newfstatat, folder, path, &status, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) == 0;
}

// Tells a file from every other that exists.
struct FileId {
  // All zeros if the descriptor is not open. AT_FDCWD stands for the working folder.
  static FileId Of(int descriptor) {
    struct stat status;
    return ReadStatus(descriptor, "", status) ? Of(status) : FileId();
  }
  static FileId Of(const struct stat& status) { return {status.st_dev, status.st_ino}; }
  bool operator==(const FileId&) const = default;

  dev_t device = 0;
  ino_t inode = 0;
};

// Writes all of `bytes`. If signals are blocked, the SIGPIPE or SIGXFSZ of a failed write does not
// reach the program.
bool WriteAll(int descriptor, std::string_view bytes);

// False if a write would still block after so long.
bool AwaitWritable(int descriptor, int64_t nanoseconds);

// A file that is read in pieces, such as one under /proc.
class InputFile {
 public:
  explicit InputFile(const char* path, int flags = 0, int folder = AT_FDCWD)
      : descriptor_(OpenFile(path, O_RDONLY | flags, folder)) {}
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
