#pragma once

#include <cstddef>
#include <new>
#include <utility>

namespace tally {

// Memory that is handed out piece by piece and given back all at once. Async-signal-safe; the
// caller provides the locking.
class Region {
 public:
  // Zeroed bytes, aligned to 16, or null if the system has none.
  void* Allocate(size_t bytes);

  template <typename T, typename... Arguments>
  T* New(Arguments&&... arguments) {
    void* place = Allocate(sizeof(T));
    return place != nullptr ? new (place) T{std::forward<Arguments>(arguments)...} : nullptr;
  }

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
