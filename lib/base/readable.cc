#include "lib/base/readable.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <atomic>

#include "lib/base/checkers.h"
#include "lib/base/memory.h"
#include "lib/base/system.h"

extern "C" void* __libc_stack_end;

namespace tally {
namespace {

// Valgrind carries out rt_sigprocmask itself, and complains. This reads a word and moves no waiter.
bool IsReadableUnderValgrind(uintptr_t address) {
  const valgrind::Unwatched unwatched;
  const auto reads = [](uintptr_t byte) {
    const uintptr_t word = AlignDown(byte, sizeof(int));
    return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, word, 0) >= 0 ||
           errno == EAGAIN;
  };
  return reads(address) && reads(address + sizeof address - 1);
}

// The kernel copies the new mask in before it rejects the unknown operation.
bool IsWordReadable(uintptr_t address) {
  const KeepErrno keep_errno;
  if (valgrind::IsRunning()) return IsReadableUnderValgrind(address);
  return address != 0 && syscall(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(uint64_t)) != 0 &&
         errno == EINVAL;
}

// Helgrind takes msync for a read of the whole range, and keeps a record of each byte, holes too.
bool HasNoHoleUnderValgrind(uintptr_t start, uintptr_t end) {
  while (end > start) {
    end = AlignDown(end - 1, PageSize());
    if (!IsWordReadable(end)) return false;
  }
  return true;
}

bool HasNoHole(uintptr_t start, uintptr_t end) {
  const KeepErrno keep_errno;
  if (valgrind::IsRunning()) return HasNoHoleUnderValgrind(start, end);
  return syscall(SYS_msync, start, end - start, MS_ASYNC) == 0;
}

// glibc puts a thread's descriptor right above its stack.
uintptr_t TopOfStack() {
  return gettid() == getpid() ? reinterpret_cast<uintptr_t>(__libc_stack_end) : pthread_self();
}

}  // namespace

bool IsReadable(uintptr_t address, size_t size) {
  const uintptr_t last = address + size - sizeof(uintptr_t);
  return IsWordReadable(address) && (last == address || IsWordReadable(last));
}

bool CopyIfReadable(uintptr_t address, void* copy, size_t size) {
  const KeepErrno keep_errno;
  const valgrind::Unwatched unwatched;
  const iovec to = {copy, size};
  const iovec from = {reinterpret_cast<void*>(address), size};
  return syscall(SYS_process_vm_readv, gettid(), &to, 1L, &from, 1L, 0L) == static_cast<long>(size);
}

constinit thread_local OwnStack OwnStack::instance_;

// A signal handler may run this in the middle of itself, so every store leaves a true statement.
void OwnStack::Extend(uintptr_t sp) {
  if (high_ == 0) {
    low_ = TopOfStack();
    std::atomic_signal_fence(std::memory_order_seq_cst);
    high_ = low_;
  }
  if (sp >= high_) return;
  const size_t page = PageSize();
  if (!HasNoHole(AlignDown(sp, page), low_)) {
    floor_ = sp;
    return;
  }
  while (low_ > sp) {
    const uintptr_t below = AlignDown(low_ - 1, page);
    if (!IsWordReadable(below)) {  // The guard page.
      floor_ = below;
      return;
    }
    low_ = below;
  }
}

}  // namespace tally
