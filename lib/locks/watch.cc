#include "lib/locks/watch.h"

#include <algorithm>
#include <mutex>

#include "lib/base/modules.h"
#include "lib/base/system.h"
#include "lib/base/threads.h"
#include "lib/format/cpu_profile.h"
#include "lib/timeline/timeline.h"
#include "lib/unwind/stack_trace.h"

namespace tally::locks {
namespace {

// A holder's stack is taken inside its critical section, so shorter holds are only sampled. Each
// one's chance is in proportion to its length.
constexpr int64_t kLeastTimeBetweenHolders = 100'000;

constexpr size_t kMostOwnFrames = 8;

constinit std::atomic<uint64_t> unrecorded = 0;

// libunwind takes locks, and so may a program's own clock_gettime.
constinit thread_local volatile bool is_inside = false;

class Inside {
 public:
  Inside() : is_first_(!is_inside) { is_inside = true; }
  Inside(const Inside&) = delete;
  ~Inside() { is_inside = !is_first_; }
  bool is_first() const { return is_first_; }

 private:
  const KeepErrno keep_errno_;
  const bool is_first_;
};

struct Waiter final : ThreadPart {
  void OnEnded(Thread&, const ThreadListGuard&) override { charged_until = 0; }

  // Either the thread or one that writes a profile moves the time on, and charges the difference.
  std::atomic<Record*> record = nullptr;
  std::atomic<int64_t> charged_until = 0;  // 0 unless it is waiting.
  Relaxed<int64_t> began;

  uintptr_t frames[kMostFrames];  // A thread's stack may have no room for these.
};

int64_t Now() { return Nanoseconds(CLOCK_MONOTONIC); }

Waiter* OwnWaiter() {
  Thread* thread = Thread::Current();
  if (auto* waiter = thread != nullptr ? thread->Get<Waiter>() : nullptr) return waiter;
  const ThreadListGuard guard;
  thread = Thread::Attach(guard);
  return thread != nullptr ? thread->GetOrMake<Waiter>(guard) : nullptr;
}

// `callee` is a further frame below the caller's, or 0.
[[gnu::noinline]] Record* RecordOf(Key key, Role role, Caller caller, uintptr_t callee = 0) {
  Waiter* waiter = OwnWaiter();
  if (waiter == nullptr) return nullptr;
  const std::span all(waiter->frames, CaptureStack(waiter->frames));
  const std::span ours = all.first(std::min(all.size(), kMostOwnFrames));
  const size_t skip = std::ranges::find(ours, caller.return_address) - ours.begin();
  std::span stack =
      skip != 0 && skip < ours.size() ? all.subspan(skip) : std::span(all.data() + 1, 1);
  stack.front() = caller.return_address;
  if (callee != 0) {
    stack = {stack.data() - 1, stack.size() + 1};
    stack.front() = callee;
  }
  StabilizeReturnAddresses(stack);
  FindModule(~key);  // So that the profile lists the one that holds the lock's variable.
  return FindOrAddRecord(key, role, stack, Thread::Current()->ReadName());
}

timeline::LockWait UntilNow(const Waiter& waiter, int64_t now) {
  const Record& record = *waiter.record;
  return {record.stack(), record.thread, StableAddress(~record.key), waiter.began, now};
}

// The queue is locked.
void CountUntil(Queue& queue, int64_t now) {
  if (now <= queue.counted_until) return;
  queue.owed_ns += queue.waiters * (now - std::exchange(queue.counted_until, now));
}

void ChargeLastHolder(Queue& queue) {
  if (queue.last_holder != nullptr) queue.last_holder->nanoseconds += queue.owed_ns;
  queue.owed_ns = 0;
  if (queue.waiters == 0) queue.watched = 0;
}

}  // namespace

void NoteOrigin(Key key, Caller caller) {
  const Inside inside;
  Origin& origin = SlotOf(origins, key);
  if (Key none = 0; inside.is_first() && origin.key.compare_exchange_strong(none, key)) {
    origin.record = RecordOf(key, Role::kOrigin, caller);
  }
}

void ChargeHolder(Key key, Caller caller) {
  const Inside inside;
  Queue& queue = SlotOf(queues, key);
  if (!inside.is_first() || Now() - queue.last_holder_time < kLeastTimeBetweenHolders) return;
  // A function that ends by releasing the lock has left the stack already.
  const Hold& hold = SlotOf(holds, key);
  const bool has_left = hold.key == key && hold.caller.sp < caller.sp;
  Record* holder = RecordOf(key, Role::kHolder, caller, has_left ? hold.caller.return_address : 0);
  const int64_t now = Now();
  const std::lock_guard guard(queue.mutex);
  if (queue.key != key) return;
  queue.last_holder = holder;
  queue.last_holder_time = now;
  CountUntil(queue, now);
  ChargeLastHolder(queue);
}

Wait::Wait(Key key, Caller caller) : key_(key) {
  const Inside inside;
  if (!inside.is_first()) return;
  const int64_t now = Now();
  {
    Queue& queue = SlotOf(queues, key);
    const std::lock_guard guard(queue.mutex);
    is_queued_ = queue.key == key || queue.waiters == 0;
    if (is_queued_) {
      if (std::exchange(queue.key, key) != key) {
        queue.last_holder = nullptr;
        queue.last_holder_time = queue.owed_ns = 0;
      }
      CountUntil(queue, now);
      ++queue.waiters;
      queue.watched = key;
    }
  }
  record_ = RecordOf(key, Role::kWaiter, caller);
  if (record_ == nullptr) {
    ++unrecorded;
    return;
  }
  ++record_->count;
  Waiter& waiter = *OwnWaiter();
  waiter.record = record_;
  waiter.began = now;
  waiter.charged_until = now;
  const Origin& origin = SlotOf(origins, key);
  if (Record* first = origin.key == key ? origin.record.load() : nullptr) first->count = 1;
}

void Wait::End(int error) {
  if (record_ == nullptr && !is_queued_) return;
  const Inside inside;
  const int64_t now = Now();
  if (record_ != nullptr) {
    Waiter& waiter = *OwnWaiter();
    const int64_t since = waiter.charged_until.exchange(0);
    if (since != 0) record_->nanoseconds += std::max<int64_t>(now - since, 0);
    if (timeline::is_on) timeline::Add(*Thread::Current(), UntilNow(waiter, now));
  }
  if (!is_queued_) return;
  Queue& queue = SlotOf(queues, key_);
  const std::lock_guard guard(queue.mutex);
  CountUntil(queue, now);
  queue.waiters = std::max<int64_t>(queue.waiters - 1, 0);
  // Waking up is the fault of the one who let go. After a time-out, that is still to come.
  if (error == 0) ChargeLastHolder(queue);
}

void ChargeWaitsSoFar() {
  Thread::ForEachPart<Waiter>([](Waiter& waiter) {
    int64_t since = waiter.charged_until;
    Record* record = waiter.record;
    const int64_t now = Now();
    if (since != 0 && waiter.charged_until.compare_exchange_strong(since, now)) {
      record->nanoseconds += now - since;
    }
  });
}

void AddPresentWaitsToTimeline() {
  Thread::ForEachUnlocked([](const Thread& thread) {
    const Waiter* waiter = thread.Get<Waiter>();
    const int64_t since = waiter != nullptr ? waiter->charged_until.load() : 0;
    if (since == 0) return;
    timeline::LockWait wait = UntilNow(*waiter, Now());
    wait.is_unfinished = true;
    if (waiter->charged_until == since) timeline::AddPresent(thread, wait);
  });
}

void ForgetWaitsAfterFork() {
  for (Queue& queue : queues) new (&queue) Queue;
}

uint64_t UnrecordedWaits() { return unrecorded; }

}  // namespace tally::locks
