#include "lib/base/private_descriptor.h"

namespace tally {

bool PrivateDescriptor::Adopt(int descriptor) {
  // Above the numbers that programs count on getting, and below the usual limit of 1024.
  constexpr int kLowestNumber = 900;
  if (descriptor < 0) return false;
  number_ = fcntl(descriptor, F_DUPFD_CLOEXEC, kLowestNumber);
  if (number_ < 0) number_ = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (number_ < 0 && descriptor > STDERR_FILENO) number_ = descriptor;  // It was the last one free.
  if (number_ != descriptor) CloseFile(descriptor);
  struct stat status;
  if (number_ < 0 || fstat(number_, &status) != 0) return false;
  file_ = FileId::Of(status);
  is_regular_file_ = S_ISREG(status.st_mode);
  return true;
}

int PrivateDescriptor::get() const {
  return number_ >= 0 && FileId::Of(number_) == file_ ? number_ : -1;
}

void PrivateDescriptor::Close() {
  if (get() >= 0) CloseFile(number_);
  number_ = -1;
}

}  // namespace tally
