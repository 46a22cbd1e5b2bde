#pragma once

#include "lib/base/mapped_vector.h"
#include "lib/base/text.h"

namespace tally {

// Bytes that grow without malloc. Async-signal-safe.
class Buffer : public TextSink<Buffer> {
 public:
  void Append(std::string_view bytes) { bytes_.Append(bytes); }
  void Clear() { bytes_.Clear(); }

  // True if memory ran out, and some bytes are missing.
  bool failed() const { return bytes_.failed(); }
  size_t size() const { return bytes_.size(); }
  std::string_view view() const { return {bytes_.begin(), bytes_.size()}; }

 private:
  MappedVector<char> bytes_;
};

}  // namespace tally
