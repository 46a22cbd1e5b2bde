#include "lib/profiler/output_file.h"

#include <sys/stat.h>

#include <cstdio>

#include "lib/base/file.h"

namespace tally {
namespace {

constexpr int kCreate = O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY;

}  // namespace

bool OutputFile::Open(std::string_view name) {
  spare_path_.Shorten(0);
  spare_path_ << name;
  path_.Shorten(0);
  AppendAbsolute(path_, name);
  written_ = false;
  return descriptor_.Adopt(OpenFile(spare_path_.c_str(), kCreate));
}

bool OutputFile::Write(std::string_view bytes) {
  if (descriptor_.get() < 0) {
    // A pipe that has lost its reader must not keep us waiting for another.
    if (!descriptor_.Adopt(OpenFile(path_.c_str(), kCreate | O_NONBLOCK))) return false;
    fcntl(descriptor_.get(), F_SETFL, 0);
  }
  const int file = descriptor_.get();
  written_ = true;
  if (!is_rewritable()) return WriteAll(file, bytes);
  // Cut after a failure too, so that no mixture of two profiles is left.
  const bool complete = lseek(file, 0, SEEK_SET) == 0 && WriteAll(file, bytes);
  const int error = errno;
  const bool cut = ftruncate(file, lseek(file, 0, SEEK_CUR)) == 0;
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
    return descriptor_.Adopt(fresh);
  }
  const int error = errno;
  CloseFile(fresh);
  unlink(spare_path_.c_str());
  errno = error;
  return complete && Write(bytes);  // On a full disk the last snapshot is worth more than a part.
}

void OutputFile::RemoveIfEmpty() {
  if (written_ || !is_rewritable()) return;
  Close();
  unlink(path_.c_str());
}

}  // namespace tally
