#include "lib/profiler/output_file.h"

#include <sys/stat.h>

#include <cstdio>

#include "lib/base/file.h"
#include "lib/base/log.h"

namespace tally {
namespace {

// Above the numbers that programs count on getting, and below the usual limit of 1024.
constexpr int kLowestDescriptor = 900;

constexpr int kCreate = O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY;

}  // namespace

bool OutputFile::Open(std::string_view name) {
  spare_path_.Shorten(0);
  spare_path_ << name;
  path_.Shorten(0);
  AppendAbsolute(path_, name);
  written_ = false;
  return Adopt(OpenFile(spare_path_.c_str(), kCreate));
}

void OutputFile::Close() {
  if (HoldsDescriptor()) CloseFile(descriptor_);
  descriptor_ = -1;
}

bool OutputFile::Write(std::string_view bytes) {
  if (!HoldsDescriptor() && !Adopt(OpenFile(path_.c_str(), kCreate | O_NONBLOCK))) return false;
  written_ = true;
  if (!rewritable_) return WriteAll(descriptor_, bytes);
  // Cut after a failure too, so that no mixture of two profiles is left.
  const bool complete = lseek(descriptor_, 0, SEEK_SET) == 0 && WriteAll(descriptor_, bytes);
  const int error = errno;
  const bool cut = ftruncate(descriptor_, lseek(descriptor_, 0, SEEK_CUR)) == 0;
  if (!complete) errno = error;
  return complete && cut;
}

bool OutputFile::Replace(std::string_view bytes) {
  // A rename would break a symbolic link, such as /dev/stdout, or a hard one.
  struct stat status;
  if (lstat(path_.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1) {
    return Write(bytes);
  }
  spare_path_.Shorten(0);
  spare_path_ << path_.view() << ".tmp" << getpid();
  const int fresh = OpenFile(spare_path_.c_str(), kCreate | O_EXCL);
  if (fresh < 0) return Write(bytes);
  fchmod(fresh, status.st_mode);
  const bool complete = WriteAll(fresh, bytes);
  if (complete && rename(spare_path_.c_str(), path_.c_str()) == 0) {
    Close();
    written_ = true;
    return Adopt(fresh);
  }
  const int error = errno;
  CloseFile(fresh);
  unlink(spare_path_.c_str());
  errno = error;
  return complete && Write(bytes);  // On a full disk the last snapshot is worth more than a part.
}

void OutputFile::RemoveIfEmpty() {
  if (written_ || !rewritable_) return;
  Close();
  unlink(path_.c_str());
}

bool OutputFile::Adopt(int descriptor) {
  if (descriptor < 0) return false;
  descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, kLowestDescriptor);
  if (descriptor_ < 0) descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  CloseFile(descriptor);
  struct stat status;
  if (fstat(descriptor_, &status) != 0) return false;
  fcntl(descriptor_, F_SETFL, 0);
  device_ = status.st_dev;
  inode_ = status.st_ino;
  rewritable_ = S_ISREG(status.st_mode);
  return true;
}

// The program may have closed it, and opened a file of its own under the same number.
bool OutputFile::HoldsDescriptor() const {
  struct stat status;
  return descriptor_ >= 0 && fstat(descriptor_, &status) == 0 && status.st_dev == device_ &&
         status.st_ino == inode_;
}

}  // namespace tally
