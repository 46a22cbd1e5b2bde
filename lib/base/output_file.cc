#include "lib/base/output_file.h"

#include <sys/file.h>

#include "lib/base/pointer_set.h"

namespace tally {
namespace {

using IfExists = OutputFile::IfExists;

int OpenForWriting(const FilePath& path, int flags) {
  errno = ENAMETOOLONG;
  const auto [folder, name] = path.Resolve();
  return path.is_too_long() ? -1 : OpenFile(name, O_WRONLY | O_CREAT | O_NOCTTY | flags, folder);
}

bool ReadStatus(const FilePath& path, struct stat& status) {
  const auto [folder, name] = path.Resolve();
  return tally::ReadStatus(folder, name, status);
}

bool Remove(const FilePath& path) {
  const KeepErrno keep_errno;
  const auto [folder, name] = path.Resolve();
  return syscall(SYS_unlinkat, folder, name, 0) == 0;
}

// False only if another process has it open as its output.
bool MarkInUse(int file) {
  return syscall(SYS_flock, file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool FitsSizeLimit(size_t bytes) {
  if (bytes <= SoftLimit(RLIMIT_FSIZE)) return true;
  errno = EFBIG;
  return false;
}

bool WriteAt(int file, size_t offset, std::string_view bytes) {
  return lseek(file, static_cast<off_t>(offset), SEEK_SET) >= 0 && WriteAll(file, bytes);
}

bool Cut(int file, size_t size) { return syscall(SYS_ftruncate, file, size) == 0; }

// The part that needs new room goes first, and is taken back if there is none.
bool Overwrite(int file, size_t old_size, std::string_view bytes) {
  if (bytes.size() > old_size && !WriteAt(file, old_size, After(bytes, old_size))) {
    const KeepErrno keep_errno;
    Cut(file, old_size);
    return false;
  }
  return WriteAt(file, 0, Before(bytes, old_size)) && Cut(file, bytes.size());
}

}  // namespace

bool OutputFile::Open(IfExists if_exists) {
  Close();
  if (!descriptor_.Adopt(OpenForWriting(path, if_exists == IfExists::kRefuse ? O_EXCL : 0))) {
    return false;
  }
  if (!is_rewritable() || MarkInUse(descriptor_.get())) return true;
  if (if_exists != IfExists::kReplaceUnlessInUse) return true;
  Close();
  errno = EEXIST;
  return false;
}

bool OutputFile::Write(std::string_view bytes, Way way) {
  if (!Reopen()) return false;
  const int file = descriptor_.get();
  if (!is_rewritable()) return WriteAll(file, bytes);
  struct stat old;
  if (!FitsSizeLimit(bytes.size()) || !tally::ReadStatus(file, "", old)) return false;
  return (way == Way::kByRename && IsSoleName(old) &&
          ReplaceByDraft(bytes, IfExists::kReplace, &old)) ||
         Overwrite(file, old.st_size, bytes);
}

bool OutputFile::Create(IfExists if_exists, std::string_view bytes) {
  Close();
  if (!FitsSizeLimit(bytes.size())) return false;
  struct stat old;
  const bool is_new = !ReadStatus(path, old);
  bool done = is_new && ReplaceByDraft(bytes, if_exists, nullptr);
  if (!done && Open(if_exists)) {
    done = Write(bytes);
    if (!done) RemoveIfEmpty();
  }
  const KeepErrno keep_errno;
  Close();
  return done;
}

bool OutputFile::RemoveIfEmpty() {
  const KeepErrno keep_errno;
  struct stat own;
  const bool removed = tally::ReadStatus(descriptor_.get(), "", own) && own.st_size == 0 &&
                       IsSoleName(own) && Remove(path);
  if (removed) Close();
  return removed;
}

// Only a file that is ours alone changes hands: another name might be a trap of that user's.
void OutputFile::HandOver(uid_t user) {
  struct stat own;
  if (Reopen() && tally::ReadStatus(descriptor_.get(), "", own) && IsSoleName(own)) {
    syscall(SYS_fchown, descriptor_.get(), user, -1);
  }
}

// A pipe that has lost its reader must not keep us waiting for another.
bool OutputFile::Reopen() {
  if (descriptor_.get() >= 0) return true;
  if (!descriptor_.Adopt(OpenForWriting(path, O_NONBLOCK))) return false;
  fcntl(descriptor_.get(), F_SETFL, 0);
  if (is_rewritable()) MarkInUse(descriptor_.get());
  return true;
}

// A rename would break a symbolic link, such as /dev/stdout, or a hard one. After chroot, the path
// may be another file's.
bool OutputFile::IsSoleName(const struct stat& own) const {
  struct stat named;
  if (!ReadStatus(path, named)) return own.st_nlink == 0 && errno == ENOENT;
  return S_ISREG(named.st_mode) &&
         (own.st_nlink == 0 || (own.st_nlink == 1 && FileId::Of(named) == FileId::Of(own)));
}

bool OutputFile::ReplaceByDraft(std::string_view bytes, IfExists if_exists,
                                const struct stat* old) {
  draft_ = path;
  draft_ << ".part" << Hex{HashWord(Nanoseconds(CLOCK_MONOTONIC) + getpid()) >> 32};
  const int draft = OpenForWriting(draft_, O_EXCL);
  if (draft < 0) return false;
  if (old != nullptr) {
    syscall(SYS_fchown, draft, old->st_uid, old->st_gid);
    syscall(SYS_fchmod, draft, old->st_mode & 0777);
  }
  MarkInUse(draft);
  const FilePath::At from = draft_.Resolve(), to = path.Resolve();
  const bool done = WriteAll(draft, bytes) &&
                    (if_exists != IfExists::kRefuse || Open(IfExists::kRefuse)) &&
                    syscall(SYS_renameat, from.folder, from.name, to.folder, to.name) == 0;
  if (!done) {
    Remove(draft_);
    CloseFile(draft);
    return false;
  }
  Close();
  descriptor_.Adopt(draft);
  return true;
}

}  // namespace tally
