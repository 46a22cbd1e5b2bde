#include "lib/base/file_path.h"

namespace tally {

void FilePath::Set(std::string_view given) {
  text_.Shorten(0);
  base_ = AT_FDCWD;
  if (!given.starts_with('/') && given.size() < PATH_MAX - NAME_MAX) {
    // Straight into the text, since a signal stack may not hold another path.
    char* folder = const_cast<char*>(text_.c_str());
    const long size = syscall(SYS_getcwd, folder, PATH_MAX - NAME_MAX - given.size());
    const bool is_known = size > 0 && folder[0] == '/';
    text_.Shorten(is_known ? size - 1 : 0);
    if (is_known) text_ << '/';
    base_id_ = FileId::Of(AT_FDCWD);
  }
  base_size_ = text_.size();
  text_ << given;
}

void FilePath::EnterOpenFolder(int descriptor) {
  text_ << '/';
  base_ = descriptor;
  base_size_ = text_.size();
  base_id_ = FileId::Of(descriptor);
}

FilePath::At FilePath::Resolve() const {
  const bool has_base = base_size_ != 0 && FileId::Of(base_) == base_id_;
  return has_base ? At{base_, text_.c_str() + base_size_} : At{AT_FDCWD, text_.c_str()};
}

}  // namespace tally
