#include "lib/base/threads.h"

#include <pthread.h>

#include <csignal>
#include <optional>

#include "lib/base/fork.h"
#include "lib/base/hash.h"
#include "lib/base/pointer_set.h"

namespace tally {
namespace {

// Each name has its own samples and counts, so a server that numbers its threads needs a bound.
constexpr size_t kMostNames = 1024;
constexpr const char* kOtherNames = "(other threads)";

// glibc needs malloc to set a later key.
constexpr pthread_key_t kKeysWithoutMalloc = 32;

struct List {
  SignalSafeLock lock;
  std::optional<pthread_key_t> ending_key;
  PointerSet<Thread> by_tid;
  Thread* ending = nullptr;
  Thread* free = nullptr;
  Thread* next_to_check = nullptr;
  int slots_taken = 0;
};
constinit List list;

Thread* FindKnown(pid_t tid) {
  return list.by_tid.Find(HashWord(tid), [&](const Thread& thread) { return thread.tid() == tid; });
}

const char* Intern(std::string_view name) {
  static constinit SignalSafeLock lock;
  static constinit PointerSet<const char> names;
  const uint64_t hash = HashBytes(name.data(), name.size());
  const SignalSafeLock::Guard guard(lock);
  if (const char* known = names.Find(hash, [&](const char& text) { return name == &text; })) {
    return known;
  }
  const char* copy = names.size() < kMostNames ? CopyForever(name) : nullptr;
  return names.Insert(hash, copy) ? copy : kOtherNames;
}

}  // namespace

ThreadListGuard::ThreadListGuard() : Guard(list.lock) {}

constinit thread_local Thread* Thread::current_ = nullptr;
constinit std::atomic<Thread*> Thread::all_ = nullptr;

void Thread::Initialize() {
  static constexpr ForkHandlers kAtFork = {.in_child = KeepOnlyCaller};
  JoinForks(ForkParty::kThreadList, kAtFork);
  pthread_key_t key;
  if (pthread_key_create(&key, NoteEnding) != 0 || key >= kKeysWithoutMalloc) return;
  list.ending_key = key;
  if (current_ != nullptr) pthread_setspecific(key, current_);
}

Thread* Thread::Attach(const ThreadListGuard& guard) {
  if (current_ != nullptr) return current_;
  const pid_t tid = InOwnProcess() ? gettid() : 0;
  Thread* thread = FindKnown(tid);
  // One that has attached already is an ended thread whose id was given out again.
  if (thread != nullptr && thread->attached_) {
    list.by_tid.Erase(HashWord(tid), thread);
    thread->tid_ = -1;
    thread = nullptr;
  }
  if (thread == nullptr) thread = Claim(tid, guard);
  if (thread == nullptr) return nullptr;
  thread->attached_ = true;
  if (list.ending_key) pthread_setspecific(*list.ending_key, thread);
  current_ = thread;
  thread->ReadName();
  return thread;
}

Thread* Thread::Find(pid_t tid, const ThreadListGuard& guard) {
  Thread* known = FindKnown(tid);
  return known != nullptr ? known : Claim(tid, guard);
}

const char* Thread::ReadName() {
  if (tid_ > 0 && !ending_ && !free_) {
    const ThreadName now = ReadThreadName(tid_);
    if (now.size() > 0 && now.view() != name()) name_ = Intern(now.view());
  }
  return name_;
}

int Thread::TakeSlot() {
  if (++list.slots_taken == kSlots) __builtin_trap();  // A new kind of part needs more slots.
  return list.slots_taken;
}

Thread* Thread::Claim(pid_t tid, const ThreadListGuard& guard) {
  if (list.free == nullptr && InOwnProcess()) RecycleSome(guard);
  Thread* thread = list.free;
  if (thread != nullptr && thread->BeginChangingHands()) {
    list.free = thread->next_in_state_;
  } else {
    thread = NewForever<Thread>();
    if (thread == nullptr) return nullptr;
    thread->visitors_ = kChangingHands;
    thread->next_ = all_;
    all_ = thread;
  }
  thread->tid_ = tid;
  for (Relaxed<bool>* flag :
       {&thread->free_, &thread->attached_, &thread->ending_, &thread->is_ours}) {
    *flag = false;
  }
  thread->name_ = "";
  if (tid != 0 && !list.by_tid.Insert(HashWord(tid), thread)) thread->tid_ = 0;
  thread->visitors_ = 0;
  return thread;
}

// Checking two others for each new thread bounds those that end unannounced.
void Thread::RecycleSome(const ThreadListGuard& guard) {
  for (Thread** link = &list.ending; *link != nullptr;) {
    Thread* next = (*link)->next_in_state_;
    if ((*link)->RecycleIfEnded(guard)) {
      *link = next;
    } else {
      link = &(*link)->next_in_state_;
    }
  }
  for (int checks = 0; checks < 2 && all_ != nullptr; ++checks) {
    Thread* thread = list.next_to_check != nullptr ? list.next_to_check : all_.load();
    list.next_to_check = thread->next_;
    if (!thread->free_ && !thread->ending_) thread->RecycleIfEnded(guard);
  }
}

void Thread::NoteEnding(void*) {
  const KeepErrno keep_errno;
  const ThreadListGuard guard;
  Thread* thread = current_;
  thread->ReadName();
  thread->ending_ = true;
  thread->next_in_state_ = std::exchange(list.ending, thread);
  for (ThreadPart* part : thread->parts_) {
    if (part != nullptr) part->OnEnding(guard);
  }
}

void Thread::KeepOnlyCaller() {
  const ThreadListGuard guard;
  list.by_tid.Clear();
  list.ending = list.free = list.next_to_check = nullptr;
  all_ = current_;
  if (current_ == nullptr) return;
  current_->next_ = nullptr;
  current_->ending_ = false;
  current_->visitors_ = 0;
  current_->tid_ = gettid();
  list.by_tid.Insert(HashWord(current_->tid_), current_);
}

bool Thread::BeginVisit() {
  int seen = visitors_;
  while (seen != kChangingHands && !visitors_.compare_exchange_weak(seen, seen + 1)) continue;
  return seen != kChangingHands;
}

// A thread of the program's never waits for a visit: it takes another record.
bool Thread::BeginChangingHands() {
  int none = 0;
  return visitors_.compare_exchange_strong(none, kChangingHands);
}

bool Thread::HasEnded() const {
  return tid_ < 0 || (tid_ > 0 && tgkill(getpid(), tid_, 0) != 0 && errno == ESRCH);
}

bool Thread::RecycleIfEnded(const ThreadListGuard& guard) {
  if (!HasEnded() || !BeginChangingHands()) return false;
  if (tid_ > 0) list.by_tid.Erase(HashWord(tid_), this);
  for (ThreadPart* part : parts_) {
    if (part != nullptr) part->OnEnded(*this, guard);
  }
  free_ = true;
  next_in_state_ = std::exchange(list.free, this);
  visitors_ = 0;
  return true;
}

}  // namespace tally
