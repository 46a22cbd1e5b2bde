// Living in one process with a sanitizer, or under Valgrind. Async-signal-safe unless it says not.
#pragma once

#include <cstddef>

// Null without the sanitizer.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __sanitizer_set_death_callback(void (*)());
[[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void*);
[[gnu::weak, gnu::visibility("default")]] void __msan_unpoison(const volatile void*, size_t);
}

namespace tally {

inline bool HasSanitizer() { return __sanitizer_set_death_callback != nullptr; }
inline bool HasThreadSanitizer() { return __tsan_acquire != nullptr; }

// A sanitizer that has found a bug ends the process without the C library. It keeps one such
// function, so one of the program's takes the place of ours.
inline void BeforeSanitizerEndsProcess(void (*function)()) {
  if (HasSanitizer()) __sanitizer_set_death_callback(function);
}

// For results: MemorySanitizer does not see our stores.
inline void MarkWritten(const void* start, size_t bytes) {
  if (__msan_unpoison != nullptr) __msan_unpoison(start, bytes);
}

// Sends the calls of lib/base/direct_calls.h straight to the C library, if something stands in
// front of it. Call it at start-up.
void BypassInterceptors();
bool HasInterceptors();

// The C library's own function; null unless HasInterceptors. Takes the loader's lock.
void* FindBehindInterceptor(const char* name);

// These do nothing in a build without Valgrind's headers.
namespace valgrind {

bool IsRunning();

// Between the two, the calling thread's errors are not reported. Pairs nest.
void LookAway();
void LookBack();

// Helgrind does not know our locks, so it is told not to look for races in our memory.
void IgnoreRaces(const void* start, size_t bytes);

// Put it around the start of a thread of ours. Memcheck keeps one current stack for all threads,
// and misses a change of the program's stack pointer each time that it has been another.
class NewStackHidden {
 public:
  NewStackHidden();
  NewStackHidden(const NewStackHidden&) = delete;
  NewStackHidden& operator=(const NewStackHidden&) = delete;
  ~NewStackHidden();

 private:
  unsigned id_before_;
};

class Unwatched {
 public:
  Unwatched() { LookAway(); }
  Unwatched(const Unwatched&) = delete;
  Unwatched& operator=(const Unwatched&) = delete;
  ~Unwatched() { LookBack(); }
};

}  // namespace valgrind
}  // namespace tally
