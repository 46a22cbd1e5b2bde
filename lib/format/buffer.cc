#include "lib/format/buffer.h"

#include <algorithm>

#include "lib/base/memory.h"

namespace tally {

Buffer::~Buffer() {
  if (bytes_ != nullptr) UnmapPages(bytes_, capacity_);
}

void Buffer::Append(std::string_view bytes) {
  failed_ = failed_ || !Reserve(size_ + bytes.size());
  if (failed_) return;
  std::copy(bytes.begin(), bytes.end(), bytes_ + size_);
  size_ += bytes.size();
}

bool Buffer::Reserve(size_t size) {
  if (size <= capacity_) return true;
  const size_t capacity = std::max<size_t>(2 * size, 64 << 10);
  auto* larger = static_cast<char*>(MapPages(capacity));
  if (larger == nullptr) return false;
  std::copy_n(bytes_, size_, larger);
  if (bytes_ != nullptr) UnmapPages(bytes_, capacity_);
  bytes_ = larger;
  capacity_ = capacity;
  return true;
}

}  // namespace tally
