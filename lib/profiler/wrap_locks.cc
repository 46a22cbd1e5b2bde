// Mutexes, read-write locks, and the waits that release a mutex. Only the shared libraries have
// these, under the names that shared.lds gives: a static program has no next definition to call.
#include <pthread.h>

#include "lib/base/cpu.h"
#include "lib/base/next_symbol.h"
#include "lib/base/system.h"
#include "lib/locks/watch.h"
#include "lib/profiler/wrappers.h"

extern "C" int __pthread_mutex_lock(pthread_mutex_t*);
extern "C" int __pthread_mutex_unlock(pthread_mutex_t*);

namespace tally {
namespace {

using locks::Caller;

template <typename... Arguments>
class Next {
 public:
  using Function = int(Arguments...);

  constexpr explicit Next(const char* name, Function* until_found = nullptr)
      : name_(name), function_(until_found) {}

  int operator()(Arguments... arguments) {
    Function* function = function_.load(std::memory_order_relaxed);
    return function != nullptr ? function(arguments...) : FindAndCall(arguments...);
  }

  void Find() {
    void* next = FindNextOfNewestVersion(name_);
    function_ = next != nullptr ? reinterpret_cast<Function*>(next) : Missing;
  }

 private:
  static int Missing(Arguments...) { return ENOSYS; }

  [[gnu::noinline]] int FindAndCall(Arguments... arguments) {
    Find();
    return function_.load()(arguments...);
  }

  const char* name_;
  std::atomic<Function*> function_;
};

// The program's malloc may take a mutex before our constructor, and this dlsym would call it.
#if __GLIBC_PREREQ(2, 34)
constexpr Next<pthread_mutex_t*>::Function *kEarlyLock = nullptr, *kEarlyUnlock = nullptr;
#else
constexpr auto *kEarlyLock = __pthread_mutex_lock, *kEarlyUnlock = __pthread_mutex_unlock;
#endif

using Shared = pthread_rwlock_t;
using Condition = pthread_cond_t;
using Time = const timespec*;

constinit Next<pthread_mutex_t*> mutex_lock("pthread_mutex_lock", kEarlyLock);
constinit Next<pthread_mutex_t*, Time> mutex_timedlock("pthread_mutex_timedlock");
constinit Next<pthread_mutex_t*, clockid_t, Time> mutex_clocklock("pthread_mutex_clocklock");
constinit Next<pthread_mutex_t*> mutex_unlock("pthread_mutex_unlock", kEarlyUnlock);
constinit Next<Shared*> rwlock_rdlock("pthread_rwlock_rdlock");
constinit Next<Shared*, Time> rwlock_timedrdlock("pthread_rwlock_timedrdlock");
constinit Next<Shared*, clockid_t, Time> rwlock_clockrdlock("pthread_rwlock_clockrdlock");
constinit Next<Shared*> rwlock_wrlock("pthread_rwlock_wrlock");
constinit Next<Shared*, Time> rwlock_timedwrlock("pthread_rwlock_timedwrlock");
constinit Next<Shared*, clockid_t, Time> rwlock_clockwrlock("pthread_rwlock_clockwrlock");
constinit Next<Shared*> rwlock_unlock("pthread_rwlock_unlock");
constinit Next<Condition*, pthread_mutex_t*> cond_wait("pthread_cond_wait");
constinit Next<Condition*, pthread_mutex_t*, Time> cond_timedwait("pthread_cond_timedwait");
constinit Next<Condition*, pthread_mutex_t*, clockid_t, Time> cond_clockwait(
    "pthread_cond_clockwait");

// A bad limit is an error even for some locks that are free.
bool IsValid(Time end) {
  return end == nullptr || (end->tv_nsec >= 0 && end->tv_nsec < kNanosecondsPerSecond);
}
bool IsValid(clockid_t clock) { return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC; }

template <typename Lock, typename... Rest>
[[gnu::noinline]] int AcquireWatched(Caller caller, int (*attempt)(Lock*),
                                     Next<Lock*, Rest...>& block, Lock* lock, Rest... rest) {
  if (!(IsValid(rest) && ...)) return block(lock, rest...);
  int error = attempt(lock);
  if (error == EBUSY) [[unlikely]] {
    locks::Wait wait(locks::KeyOf(lock), caller);
    error = block(lock, rest...);
    wait.End(error);
  }
  if (error == 0) locks::OnAcquired(locks::KeyOf(lock), caller);
  return error;
}

template <typename... Arguments>
[[gnu::noinline]] int ReleaseWatched(Caller caller, const void* lock, Next<Arguments...>& release,
                                     Arguments... arguments) {
  locks::BeforeRelease(locks::KeyOf(lock), caller);
  return release(arguments...);
}

[[gnu::always_inline]] inline Caller OwnCaller() {
  return {reinterpret_cast<uintptr_t>(__builtin_return_address(0)), cpu::CallerStackPointer()};
}

template <typename Lock, typename... Rest>
[[gnu::always_inline]] inline int Acquire(int (*attempt)(Lock*), Next<Lock*, Rest...>& block,
                                          Lock* lock, Rest... rest) {
  if (!locks::are_watched) return block(lock, rest...);
  return AcquireWatched<Lock, Rest...>(OwnCaller(), attempt, block, lock, rest...);
}

template <typename... Arguments>
[[gnu::always_inline]] inline int Release(const void* lock, Next<Arguments...>& release,
                                          Arguments... arguments) {
  if (!locks::are_watched) return release(arguments...);
  return ReleaseWatched<Arguments...>(OwnCaller(), lock, release, arguments...);
}

}  // namespace

// A program may hold a lock that the loader's holder is waiting for.
void PrepareLockWrappers() {
  [](auto&... each) { (each.Find(), ...); }(
      mutex_lock, mutex_timedlock, mutex_clocklock, mutex_unlock, rwlock_rdlock, rwlock_timedrdlock,
      rwlock_clockrdlock, rwlock_wrlock, rwlock_timedwrlock, rwlock_clockwrlock, rwlock_unlock,
      cond_wait, cond_timedwait, cond_clockwait);
}

extern "C" {

TALLY_API int tallyprof_mutex_lock(pthread_mutex_t* lock) {
  return Acquire<pthread_mutex_t>(pthread_mutex_trylock, mutex_lock, lock);
}
TALLY_API int tallyprof_mutex_timedlock(pthread_mutex_t* lock, Time end) {
  return Acquire<pthread_mutex_t>(pthread_mutex_trylock, mutex_timedlock, lock, end);
}
TALLY_API int tallyprof_mutex_clocklock(pthread_mutex_t* lock, clockid_t clock, Time end) {
  return Acquire<pthread_mutex_t>(pthread_mutex_trylock, mutex_clocklock, lock, clock, end);
}
TALLY_API int tallyprof_mutex_unlock(pthread_mutex_t* lock) {
  return Release(lock, mutex_unlock, lock);
}

TALLY_API int tallyprof_rwlock_rdlock(Shared* lock) {
  return Acquire<Shared>(pthread_rwlock_tryrdlock, rwlock_rdlock, lock);
}
TALLY_API int tallyprof_rwlock_timedrdlock(Shared* lock, Time end) {
  return Acquire<Shared>(pthread_rwlock_tryrdlock, rwlock_timedrdlock, lock, end);
}
TALLY_API int tallyprof_rwlock_clockrdlock(Shared* lock, clockid_t clock, Time end) {
  return Acquire<Shared>(pthread_rwlock_tryrdlock, rwlock_clockrdlock, lock, clock, end);
}
TALLY_API int tallyprof_rwlock_wrlock(Shared* lock) {
  return Acquire<Shared>(pthread_rwlock_trywrlock, rwlock_wrlock, lock);
}
TALLY_API int tallyprof_rwlock_timedwrlock(Shared* lock, Time end) {
  return Acquire<Shared>(pthread_rwlock_trywrlock, rwlock_timedwrlock, lock, end);
}
TALLY_API int tallyprof_rwlock_clockwrlock(Shared* lock, clockid_t clock, Time end) {
  return Acquire<Shared>(pthread_rwlock_trywrlock, rwlock_clockwrlock, lock, clock, end);
}
TALLY_API int tallyprof_rwlock_unlock(Shared* lock) { return Release(lock, rwlock_unlock, lock); }

TALLY_API int tallyprof_cond_wait(Condition* condition, pthread_mutex_t* lock) {
  return Release(lock, cond_wait, condition, lock);
}
TALLY_API int tallyprof_cond_timedwait(Condition* condition, pthread_mutex_t* lock, Time end) {
  return Release(lock, cond_timedwait, condition, lock, end);
}
TALLY_API int tallyprof_cond_clockwait(Condition* condition, pthread_mutex_t* lock, clockid_t clock,
                                       Time end) {
  return Release(lock, cond_clockwait, condition, lock, clock, end);
}

}  // extern "C"
}  // namespace tally
