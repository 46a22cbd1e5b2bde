// Shared by the test programs.
#pragma once

#include <gperftools/malloc_extension.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

#define CHECK(condition)                                                    \
  do {                                                                      \
    if (!(condition)) {                                                     \
      std::fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition); \
      std::_Exit(99);                                                       \
    }                                                                       \
  } while (false)

inline size_t Property(const char* name) {
  size_t value = 0;
  CHECK(MallocExtension::instance()->GetNumericProperty(name, &value));
  return value;
}

// Hides a value from the compiler, which knows too much about malloc.
template <typename T>
T Opaque(T value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}

inline bool IsAligned(const void* pointer, size_t alignment) {
  return pointer != nullptr && reinterpret_cast<uintptr_t>(Opaque(pointer)) % alignment == 0;
}

inline size_t BytesInUse() { return Property("generic.current_allocated_bytes"); }
