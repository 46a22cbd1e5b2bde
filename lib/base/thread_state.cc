#include "lib/base/thread_state.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>

#include "lib/base/parse.h"

namespace tally {
namespace {

// clang-format off
constexpr int64_t kInputOutputCalls[] = {
    SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_preadv2, SYS_getdents64, SYS_ioctl,
    SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2,
    SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_sendto, SYS_sendmsg, SYS_sendmmsg,
    SYS_accept, SYS_accept4, SYS_connect, SYS_epoll_pwait, 441 /* epoll_pwait2 */,
    SYS_sendfile, SYS_splice, SYS_tee, SYS_vmsplice, SYS_copy_file_range, SYS_readahead,
    SYS_fsync, SYS_fdatasync, SYS_sync, SYS_syncfs, SYS_sync_file_range, SYS_msync,
    SYS_openat, SYS_close, SYS_newfstatat, SYS_fstat, SYS_statx, SYS_ftruncate, SYS_fallocate,
    SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_mkdirat,
    SYS_io_submit, SYS_io_getevents, SYS_io_pgetevents, 426 /* io_uring_enter */,
    SYS_mq_timedreceive, SYS_mq_timedsend, SYS_msgrcv, SYS_msgsnd,
#ifdef SYS_open
    SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_unlink, SYS_rename, SYS_mkdir, SYS_epoll_wait,
#endif
};
// clang-format on

constexpr int64_t kSleepCalls[] = {SYS_nanosleep, SYS_clock_nanosleep, SYS_rt_sigsuspend,
#ifdef SYS_pause
                                   SYS_pause
#endif
};

// With no descriptors, these are ways to sleep. The number of those is the second or first
// argument.
#ifdef SYS_poll
constexpr int64_t kPollCalls[] = {SYS_ppoll, SYS_poll}, kSelectCalls[] = {SYS_pselect6, SYS_select};
#else
constexpr int64_t kPollCalls[] = {SYS_ppoll}, kSelectCalls[] = {SYS_pselect6};
#endif

constexpr int64_t kLockCalls[] = {SYS_flock, SYS_fcntl};

// glibc's mutexes and inner locks wait while their word is 2, its read-write locks while it is 2
// or 3, and robust mutexes while it has the flag for waiters.
bool IsFutexOfLock(uintptr_t operation, uint32_t expected) {
  constexpr int kLockPi2 = 13;
  const int command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  return command == FUTEX_LOCK_PI || command == kLockPi2 || expected == 2 ||
         (expected == 3 && command == FUTEX_WAIT_BITSET) || (expected >> 30 == 2);
}

std::string_view FirstLine(std::string_view text) { return TakeWord(text, '\n'); }

}  // namespace

std::optional<BlockedCall> BlockedCall::Parse(std::string_view text) {
  text = FirstLine(text);
  const auto number = ParseInteger(TakeWord(text));
  if (!number) return std::nullopt;
  BlockedCall call = {*number};
  for (uintptr_t& argument : call.arguments) argument = *number >= 0 ? ParseHex(TakeWord(text)) : 0;
  call.sp = ParseHex(TakeWord(text));
  call.pc = ParseHex(TakeWord(text));
  return call;
}

ThreadState BlockedCall::State() const {
  const auto is_among = [&](const auto& calls) { return std::ranges::count(calls, number) != 0; };
  const auto waits_for = [](uintptr_t descriptors) {
    return static_cast<int>(descriptors) != 0 ? ThreadState::kInputOutput : ThreadState::kSleep;
  };
  if (is_among(kPollCalls)) return waits_for(arguments[1]);
  if (is_among(kSelectCalls)) return waits_for(arguments[0]);
  if (is_among(kInputOutputCalls)) return ThreadState::kInputOutput;
  if (is_among(kSleepCalls)) return ThreadState::kSleep;
  if (is_among(kLockCalls) || (number == SYS_futex && IsFutexOfLock(arguments[1], arguments[2]))) {
    return ThreadState::kLock;
  }
  return ThreadState::kOther;
}

// From glibc 2.41 its word can have any value. Taking the mutex again is a plain FUTEX_WAIT.
bool BlockedCall::MayBeConditionWait() const {
  return number == SYS_futex && (arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
}

ScheduleTimes ScheduleTimes::Parse(std::string_view text) {
  text = FirstLine(text);
  ScheduleTimes times;
  for (int64_t* field : {&times.cpu_ns, &times.core_wait_ns, &times.turns}) {
    *field = ParseInteger(TakeWord(text)).value_or(0);
  }
  return times;
}

}  // namespace tally
