#pragma once

#include "lib/base/file.h"

namespace tally {

// A descriptor that we keep for long in a process whose program does not know of it. The program
// may close it, and open a file of its own under the same number. Async-signal-safe.
class PrivateDescriptor {
 public:
  // Takes `descriptor` over under another number. False, with errno set, if it cannot.
  bool Adopt(int descriptor);

  // -1 if there is none, or if the number no longer means our file.
  int get() const;
  void Close();

  bool was_adopted() const { return number_ >= 0; }
  bool is_regular_file() const { return is_regular_file_; }

 private:
  int number_ = -1;
  FileId file_;
  bool is_regular_file_ = false;
};

}  // namespace tally
