// What the libraries use of glibc that 2.28, the oldest that they run on, does not have.
// lib/base/loader.h does the same for _dl_find_object.
#pragma once

#include <malloc.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

#if !__GLIBC_PREREQ(2, 30)
inline pid_t gettid() { return static_cast<pid_t>(syscall(SYS_gettid)); }
inline int tgkill(pid_t pid, pid_t tid, int signal) {
  return static_cast<int>(syscall(SYS_tgkill, pid, tid, signal));
}
#endif

#if __GLIBC_PREREQ(2, 32)
#include <sys/single_threaded.h>
#else
// Weak, since the library may run on a later glibc than it was built on.
extern "C" [[gnu::weak]] int pthread_attr_getsigmask_np(const pthread_attr_t*, sigset_t*);
#endif

#if !__GLIBC_PREREQ(2, 33)
struct mallinfo2 {
  size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};
#endif

namespace tally {

#if __GLIBC_PREREQ(2, 32)

// False if there may be another thread.
inline bool IsSingleThreaded() { return __libc_single_threaded != 0; }

// Null for an unknown error. Unlike strerror, it loads no translation.
inline const char* DescribeError(int error) { return strerrordesc_np(error); }

inline bool HasOwnSignalMask(const pthread_attr_t& attributes) {
  sigset_t mask;
  return pthread_attr_getsigmask_np(&attributes, &mask) == 0;
}

#else

inline bool IsSingleThreaded() { return false; }

inline const char* DescribeError(int error) {
  return error >= 0 && error < _sys_nerr ? _sys_errlist[error] : nullptr;
}

inline bool HasOwnSignalMask(const pthread_attr_t& attributes) {
  sigset_t mask;
  return pthread_attr_getsigmask_np != nullptr &&
         pthread_attr_getsigmask_np(&attributes, &mask) == 0;
}

#endif

// The stack that the kernel needs to deliver a signal. One that does not say needs under 4 KiB.
inline size_t SignalFrameBytes() {
  constexpr unsigned long kAtMinSigStackSize = 51;
  const size_t stated = getauxval(kAtMinSigStackSize);
  return stated != 0 ? stated : 4096;
}

}  // namespace tally
