#pragma once

#include <sys/types.h>

#include <string_view>

#include "lib/base/output_name.h"
#include "lib/base/private_descriptor.h"

namespace tally {

// The file of a running profile. Async-signal-safe; the caller provides the locking.
//
// It is opened at the start and written through that descriptor, so dropped privileges and chdir do
// not matter. If the program closes the descriptor, it is opened again by its absolute path.
class OutputFile {
 public:
  // Creates or empties the file. False, with errno set, if it cannot.
  bool Open(std::string_view name);
  void Close() { descriptor_.Close(); }

  // Makes `bytes` the whole content. False, with errno set, if it cannot.
  bool Write(std::string_view bytes);

  // As Write, but by renaming a complete file into place where that is possible, so that the name
  // holds a whole profile at every instant.
  bool Replace(std::string_view bytes);

  // Deletes it, unless it has been written. A later Write creates it again.
  void RemoveIfEmpty();

  // False for a pipe or a terminal, which can take a profile only once.
  bool is_rewritable() const { return descriptor_.is_regular_file(); }
  const Path& path() const { return path_; }

 private:
  Path path_;
  Path spare_path_;
  PrivateDescriptor descriptor_;
  bool written_ = false;
};

}  // namespace tally
