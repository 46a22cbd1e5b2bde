#pragma once

#include <cstddef>

namespace tally {

// Memory that is handed out piece by piece and given back all at once. Async-signal-safe; the
// caller provides the locking.
class Region {
 public:
  // Zeroed bytes, aligned to 16, or null if the system has none.
  void* Allocate(size_t bytes);
  void Clear();

 private:
  struct alignas(16) Chunk {
    Chunk* older;
    size_t size;
    size_t used;
  };

  Chunk* newest_ = nullptr;
};

}  // namespace tally
