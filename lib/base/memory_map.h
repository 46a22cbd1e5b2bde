// The process's mappings. Async-signal-safe.
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/range.h"

namespace tally {

struct MapEntry {
  Range range;
  bool readable;
  bool writable;
  bool shared;
  std::string_view name;
  std::string_view flags;  // The kernel's VmFlags, if they were asked for.

  bool HasFlag(std::string_view flag) const { return flags.find(flag) != flags.npos; }
  bool is_anonymous() const { return name.empty() || name.starts_with("[anon:"); }
};

// It is kept as text, in which no scan can take an address for a pointer.
class MemoryMap {
 public:
  enum Detail { kPlain, kWithFlags };  // The latter is slow, since it counts every page.
  explicit MemoryMap(Detail detail = kPlain);

  // False if /proc could not be read.
  bool ok() const { return text_.size() != 0 && !text_.failed(); }

  // In the order of their addresses.
  template <typename Visitor>
  void ForEach(Visitor visit) const {
    for (std::string_view rest = text_.view(); !rest.empty();) visit(TakeEntry(rest));
  }

 private:
  MapEntry TakeEntry(std::string_view& text) const;

  Detail detail_;
  Buffer text_;
};

}  // namespace tally
