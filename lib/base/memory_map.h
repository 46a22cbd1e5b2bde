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

  bool is_anonymous() const { return name.empty() || name.starts_with("[anon:"); }
};

// It is kept as text, in which no scan can take an address for a pointer.
class MemoryMap {
 public:
  MemoryMap();

  // False if /proc could not be read.
  bool ok() const { return text_.size() != 0 && !text_.failed(); }

  // In the order of their addresses.
  template <typename Visitor>
  void ForEach(Visitor visit) const {
    for (std::string_view rest = text_.view(); !rest.empty();) visit(TakeLine(rest));
  }

 private:
  static MapEntry TakeLine(std::string_view& text);

  Buffer text_;
};

}  // namespace tally
