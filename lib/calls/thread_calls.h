#pragma once

#include "lib/base/threads.h"
#include "lib/calls/call_table.h"
#include "lib/calls/details.h"
#include "lib/calls/path_table.h"
#include "lib/calls/shadow_stack.h"
#include "lib/calls/timing.h"

namespace tally {

using DirectCalls = CallTable<ProvingKey, uint64_t>;

// What the hooks keep for one thread.
class alignas(64) ThreadCalls final : public ThreadPart {
 public:
  // Never null: before its first hook a thread has one on which every fast path fails. The plain
  // fast paths keep getting that one if details are recorded, so they need no test for those.
  static ThreadCalls& Own() { return *current_.own; }
  static ThreadCalls& ForPlainEnter(intptr_t tls_offset) {
    return At(cpu::ReadThreadWord<offsetof(Current, for_plain_enter)>(tls_offset));
  }
  static ThreadCalls& ForPlainExit(intptr_t tls_offset) {
    return At(cpu::ReadThreadWord<offsetof(Current, for_plain_exit)>(tls_offset));
  }
  static intptr_t TlsOffset() {
    return static_cast<intptr_t>(reinterpret_cast<uintptr_t>(&current_) - cpu::ThreadPointer());
  }
  bool attached() const { return this != &unattached_; }

  // The calling thread's own, or null if there is no memory.
  static ThreadCalls* Attach();
  static bool AnyAttached() { return any_attached_; }

  // The slow paths, for whatever state the shadow stack is in. `in_hook` is from cpu::Here().
  void Enter(const cpu::Registers& in_hook, const Frame& entering);
  void Exit(const cpu::Registers& in_hook, const Frame& leaving);
  void Jump(const cpu::Registers& target);

  // Lets later calls like this one count their edge and their path with one lookup.
  void AddPathCounter(const DirectCalls::Entry& counter, uint64_t caller_path, uint64_t path);

  // For another thread: whether this one has made such a call.
  bool HasSeen(const ProvingKey& key);

  // Moves what was recorded since the last time into `totals`, or drops it if that is null. For one
  // thread at a time, which this one does not wait for.
  void Collect(CallTotals* totals, const char* thread);
  void ReportToTimeline(const Thread& thread);

  // Around the unloading of a library, after which another may take its addresses.
  static void BeginUnloading();
  static void EndUnloading();
  static void ForgetUnloadingAfterFork();

  // Runs `work` with hooks that record into no profile.
  static void WithScratch(void (*work)(ThreadCalls&, const SignalsBlocked&));

  void OnEnding(const ThreadListGuard&) override;
  void OnEnded(Thread& thread, const ThreadListGuard&) override;

  // What the fast paths use. The plain ones need only the first cache line.
  DirectCalls direct;
  ShadowStack stack;
  Details details;
  CallTable<PathKey, uint64_t> on_paths;
  PathTable paths;
  ThreadTiming timing;

 private:
  struct Current {
    ThreadCalls* for_plain_enter = &unattached_;
    ThreadCalls* for_plain_exit = &unattached_;
    ThreadCalls* own = &unattached_;
  };

  // An entry of any of the tables that count.
  struct Counter {
    Counter() = default;
    template <typename Entry>
    Counter(Entry* entry)
        : count(entry != nullptr ? &entry->value : nullptr),
          info(entry != nullptr ? entry->info : nullptr) {}
    explicit operator bool() const { return count != nullptr; }

    uint64_t* count = nullptr;
    const EntryInfo* info = nullptr;
  };

  // How far below the top frame's stack pointer the return address into its function lies.
  enum class ReturnSlot : int32_t {};

  static ThreadCalls& At(uintptr_t address) { return *reinterpret_cast<ThreadCalls*>(address); }
  Counter FindProven(const Frame& top, const Frame& entering) const;
  Counter FindAfterWalk(const MachineFrames& frames, const Frame& entering,
                        const ShadowStack::Link& link);
  void NoteReturnSlot(const ProvingKey& key, const Match& match);
  template <typename Key, typename Value>
  typename CallTable<Key, Value>::Entry* FindOrAdd(CallTable<Key, Value>& table, const Key& key,
                                                   Edge::Kind kind, Value first = {},
                                                   uintptr_t other_caller = 0);
  bool BecomeCurrent(const SignalsBlocked&);

  static constinit ThreadCalls unattached_;
  static constinit thread_local Current current_;
  static constinit std::atomic<bool> any_attached_;

  // The calls that the fast path cannot count: first calls on a stack, callbacks from
  // uninstrumented code, and those with too many distances.
  CallTable<PlainKey, uint64_t> indirect_;
  CallTable<ProvingKey, ReturnSlot> return_slots_;  // For callbacks.
  size_t variable_distances_ = 0;
  SignalSafeLock index_lock_;
};

}  // namespace tally
