#include "lib/base/threads.h"

#include <pthread.h>

#include <csignal>
#include <optional>

#include "lib/base/hash.h"
#include "lib/base/pointer_set.h"

namespace tally {
namespace {

// Each name has its own samples and counts, so a server that numbers its threads needs a bound.
constexpr size_t kMostNames = 1024;
constexpr const char* kOtherNames = "(other threads)";

// glibc needs malloc to set a later key.
constexpr pthread_key_t kKeysWithoutMalloc = 32;

constinit SignalSafeLock state_lock;
constinit std::atomic<pid_t> own_process = 0;
constinit std::optional<pthread_key_t> ending_key;
constinit PointerSet<Thread> by_tid;
constinit PointerSet<const char> names;
constinit Thread* ending_threads = nullptr;
constinit Thread* free_threads = nullptr;
constinit Thread* next_to_check = nullptr;

Thread* FindKnown(pid_t tid) {
  return by_tid.Find(HashWord(tid), [&](const Thread& thread) { return thread.tid() == tid; });
}

const char* Intern(std::string_view name) {
  const uint64_t hash = HashBytes(name.data(), name.size());
  if (const char* known = names.Find(hash, [&](const char& text) { return name == &text; })) {
    return known;
  }
  const char* copy = names.size() < kMostNames ? CopyForever(name) : nullptr;
  return names.Insert(hash, copy) ? copy : kOtherNames;
}

}  // namespace

StateGuard::StateGuard() : Guard(state_lock) {}

constinit thread_local Thread* Thread::current_ = nullptr;
constinit Thread* Thread::all_ = nullptr;

void Thread::WatchEndings() {
  pthread_key_t key;
  if (pthread_key_create(&key, NoteEnding) != 0 || key >= kKeysWithoutMalloc) return;
  ending_key = key;
  if (current_ != nullptr) pthread_setspecific(key, current_);
}

bool Thread::InOwnProcess() {
  if (own_process == 0) own_process = getpid();
  return own_process == getpid();
}

Thread* Thread::Attach(const StateGuard& guard) {
  if (current_ != nullptr) return current_;
  const pid_t tid = InOwnProcess() ? gettid() : 0;
  Thread* thread = FindKnown(tid);
  // One that has attached already is an ended thread whose id was given out again.
  if (thread != nullptr && thread->attached_) {
    by_tid.Erase(HashWord(tid), thread);
    thread->tid_ = -1;
    thread = nullptr;
  }
  if (thread == nullptr) thread = Claim(tid, guard);
  if (thread == nullptr) return nullptr;
  thread->attached_ = true;
  if (ending_key) pthread_setspecific(*ending_key, thread);
  current_ = thread;
  thread->ReadName(guard);
  return thread;
}

Thread* Thread::Find(pid_t tid, const StateGuard& guard) {
  Thread* known = FindKnown(tid);
  return known != nullptr ? known : Claim(tid, guard);
}

void Thread::KeepOnlyCaller(const StateGuard&) {
  own_process = getpid();
  by_tid.Clear();
  ending_threads = free_threads = next_to_check = nullptr;
  all_ = current_;
  if (current_ == nullptr) return;
  current_->next_ = nullptr;
  current_->ending_ = false;
  current_->tid_ = gettid();
  by_tid.Insert(HashWord(current_->tid_), current_);
}

const char* Thread::ReadName(const StateGuard&) {
  if (tid_ > 0 && !ending_) {
    const ThreadName name = ReadThreadName(tid_);
    if (name.size() > 0 && name.view() != name_) name_ = Intern(name.view());
  }
  return name_;
}

Thread* Thread::Claim(pid_t tid, const StateGuard& guard) {
  if (free_threads == nullptr && InOwnProcess()) RecycleSome(guard);
  Thread* thread = free_threads;
  if (thread != nullptr) {
    free_threads = thread->next_in_state_;
  } else {
    thread = NewForever<Thread>();
    if (thread == nullptr) return nullptr;
    thread->next_ = std::exchange(all_, thread);
  }
  thread->tid_ = tid;
  thread->free_ = thread->attached_ = thread->ending_ = thread->unsampled = false;
  thread->name_ = "";
  if (tid != 0 && !by_tid.Insert(HashWord(tid), thread)) thread->tid_ = 0;
  return thread;
}

// Checking two others for each new thread bounds those that end unannounced.
void Thread::RecycleSome(const StateGuard& guard) {
  for (Thread** link = &ending_threads; *link != nullptr;) {
    Thread* thread = *link;
    if (thread->HasEnded()) {
      *link = thread->next_in_state_;
      thread->Recycle(guard);
    } else {
      link = &thread->next_in_state_;
    }
  }
  for (int checks = 0; checks < 2 && all_ != nullptr; ++checks) {
    Thread* thread = next_to_check != nullptr ? next_to_check : all_;
    next_to_check = thread->next_;
    if (!thread->free_ && !thread->ending_ && thread->HasEnded()) thread->Recycle(guard);
  }
}

void Thread::NoteEnding(void*) {
  const KeepErrno keep_errno;
  const StateGuard guard;
  Thread* thread = current_;
  thread->ReadName(guard);
  thread->ending_ = true;
  thread->next_in_state_ = std::exchange(ending_threads, thread);
  for (ThreadPart* part : thread->parts_) {
    if (part != nullptr) part->OnEnding(guard);
  }
}

bool Thread::HasEnded() const {
  return tid_ < 0 || (tid_ > 0 && tgkill(own_process, tid_, 0) != 0 && errno == ESRCH);
}

void Thread::Recycle(const StateGuard& guard) {
  if (tid_ > 0) by_tid.Erase(HashWord(tid_), this);
  for (ThreadPart* part : parts_) {
    if (part != nullptr) part->OnEnded(*this, guard);
  }
  free_ = true;
  next_in_state_ = std::exchange(free_threads, this);
}

}  // namespace tally
