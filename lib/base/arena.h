// Memory that is never given back, so that a pointer to it is always safe to follow.
// Async-signal-safe and lock-free. Every function returns null when the system has no memory.
#pragma once

#include <cstddef>
#include <new>
#include <string_view>
#include <utility>

namespace tally {

// Zeroed bytes. `alignment` is a power of two, at most 64.
void* AllocateForever(size_t bytes, size_t alignment);

template <typename T, typename... Arguments>
T* NewForever(Arguments&&... arguments) {
  void* place = AllocateForever(sizeof(T), alignof(T));
  return place != nullptr ? new (place) T{std::forward<Arguments>(arguments)...} : nullptr;
}

// For a type whose all-zero bytes are a valid value.
template <typename T>
T* NewArrayForever(size_t count) {
  return static_cast<T*>(AllocateForever(count * sizeof(T), alignof(T)));  // NOLINT: T may be T*.
}

// A NUL-terminated copy.
const char* CopyForever(std::string_view text);

}  // namespace tally
