// How every profile, dump and report reaches the disk; output_name.h says under what name.
// Async-signal-safe; the caller provides the locking. Failures set errno.
//
// A file's content is replaced only by one that is whole: not when it is opened, and not by a write
// that fails.
#pragma once

#include <sys/types.h>

#include "lib/base/file_path.h"
#include "lib/base/private_descriptor.h"

namespace tally {

class OutputFile {
 public:
  // What to do if there is a file of that name. A refusal is EEXIST.
  enum class IfExists { kReplace, kReplaceUnlessInUse, kRefuse };

  // Set it while the file is closed.
  FilePath path;

  // Keeps a descriptor, so that dropped privileges do not matter. A new file is empty.
  bool Open(IfExists if_exists);
  void Close() { descriptor_.Close(); }

  // Also if the program has closed the descriptor since.
  bool is_open() const { return descriptor_.was_adopted(); }

  enum class Way {
    kByRename,  // Where it can be, so that the name has a whole content at every instant.
    kInPlace,   // For a file that the program may have a descriptor of its own for.
  };

  // For a file that has been opened. If the program has closed the descriptor, it is opened again.
  bool Write(std::string_view bytes, Way way = Way::kByRename);

  // Open, Write and Close, in such a way that no reader finds the file empty.
  bool Create(IfExists if_exists, std::string_view bytes);

  // Deletes an open file that is empty, and says whether it has. A later Write creates it again.
  bool RemoveIfEmpty();

  // Before the process becomes `user`, who must be able to open it again. -1 keeps the owner.
  void HandOver(uid_t user);

  // False for a pipe or a terminal, which can take a profile only once.
  bool is_rewritable() const { return descriptor_.is_regular_file(); }

 private:
  bool Reopen();
  bool IsSoleName(const struct stat& own) const;
  bool ReplaceByDraft(std::string_view bytes, IfExists if_exists, const struct stat* old);

  PrivateDescriptor descriptor_;
  FilePath draft_;
};

}  // namespace tally
