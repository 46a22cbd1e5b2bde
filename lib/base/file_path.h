#pragma once

#include <climits>
#include <string_view>

#include "lib/base/file.h"
#include "lib/base/text.h"

namespace tally {

using Path = FixedText<PATH_MAX>;

// A file's name that keeps its meaning when the program changes its working folder, and that works
// for as long as either the whole path or the folder that it was given in can be reached.
// Async-signal-safe.
class FilePath : public TextSink<FilePath> {
 public:
  void Set(std::string_view given);

  // What is appended from now on lies in this folder, whose path this is so far.
  void EnterOpenFolder(int descriptor);

  void Append(std::string_view text) { text_.Append(text); }
  void Shorten(size_t size) { text_.Shorten(size); }

  // Arguments for openat and its kin.
  struct At {
    int folder;
    const char* name;
  };
  At Resolve() const;

  // Absolute, if the working folder could be told.
  std::string_view view() const { return text_.view(); }
  std::string_view as_given() const { return After(view(), is_in_open_folder() ? 0 : base_size_); }
  std::string_view last_part() const { return After(view(), view().rfind('/') + 1); }
  size_t size() const { return text_.size(); }
  bool is_too_long() const { return text_.full(); }

 private:
  bool is_in_open_folder() const { return base_ != AT_FDCWD; }

  Path text_;
  int base_ = AT_FDCWD;  // The folder that the first `base_size_` bytes name.
  size_t base_size_ = 0;
  FileId base_id_;
};

}  // namespace tally
