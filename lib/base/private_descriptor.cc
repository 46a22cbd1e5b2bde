#include "lib/base/private_descriptor.h"

#include "lib/base/file.h"

namespace tally {

bool PrivateDescriptor::Adopt(int descriptor) {
  // Above the numbers that programs count on getting, and below the usual limit of 1024.
  constexpr int kLowestNumber = 900;
  if (descriptor < 0) return false;
  number_ = fcntl(descriptor, F_DUPFD_CLOEXEC, kLowestNumber);
  if (number_ < 0) number_ = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  CloseFile(descriptor);
  struct stat status;
  if (number_ < 0 || fstat(number_, &status) != 0) return false;
  device_ = status.st_dev;
  inode_ = status.st_ino;
  is_regular_file_ = S_ISREG(status.st_mode);
  return true;
}

int PrivateDescriptor::get() const {
  struct stat status;
  const bool is_ours = number_ >= 0 && fstat(number_, &status) == 0 && status.st_dev == device_ &&
                       status.st_ino == inode_;
  return is_ours ? number_ : -1;
}

void PrivateDescriptor::Close() {
  if (get() >= 0) CloseFile(number_);
  number_ = -1;
}

}  // namespace tally
