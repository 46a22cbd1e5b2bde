#pragma once

#include <cstddef>
#include <string_view>

#include "lib/base/text.h"

namespace tally {

// Bytes that grow without malloc. Async-signal-safe.
class Buffer : public TextSink<Buffer> {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  void Append(std::string_view bytes);
  void Clear() { size_ = 0; }

  // True if memory ran out, and some bytes are missing.
  bool failed() const { return failed_; }
  size_t size() const { return size_; }
  std::string_view view() const { return {bytes_, size_}; }

 private:
  bool Reserve(size_t size);

  char* bytes_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  bool failed_ = false;
};

}  // namespace tally
