#include "lib/base/fork.h"

#include <pthread.h>

#include <atomic>
#include <utility>

#include "lib/base/lock.h"
#include "lib/base/system.h"

namespace tally {
namespace {

constexpr int kParties = static_cast<int>(ForkParty::kCount);

constinit std::atomic<const ForkHandlers*> parties[kParties] = {};
constinit std::atomic<bool> registered = false;
constinit std::atomic<pid_t> own_process = 0;

struct ThreadState {
  int scopes = 0;
  bool is_new_child = false;

  // One that joins meanwhile has not got ready, and so must not go on.
  const ForkHandlers* ready[kParties] = {};
};
constinit thread_local ThreadState state;

void RunInOrder(void (*ForkHandlers::*which)()) {
  const KeepErrno keep_errno;
  for (const ForkHandlers* party : state.ready) {
    if (party != nullptr && party->*which != nullptr) (party->*which)();
  }
}

void Before() {
  const KeepErrno keep_errno;
  for (int at = kParties - 1; at >= 0; --at) {
    const ForkHandlers* party = state.ready[at] = parties[at];
    if (party != nullptr && party->before != nullptr) party->before();
  }
}

void InParent() { RunInOrder(&ForkHandlers::in_parent); }

void InChild() {
  const valgrind::Unwatched unwatched;
  SignalSafeLock::ForgetHoldersAfterFork(own_process.exchange(getpid()));
  RunInOrder(&ForkHandlers::in_child);
  state.is_new_child = state.scopes != 0;
  if (!state.is_new_child) RunInOrder(&ForkHandlers::in_child_that_may_allocate);
}

}  // namespace

void JoinForks(ForkParty party, const ForkHandlers& handlers) {
  parties[static_cast<int>(party)] = &handlers;
  if (registered.exchange(true)) return;
  own_process = getpid();
  pthread_atfork(Before, InParent, InChild);
}

ForkScope::ForkScope() { ++state.scopes; }

ForkScope::~ForkScope() {
  --state.scopes;
  if (!std::exchange(state.is_new_child, false)) return;
  const valgrind::Unwatched unwatched;
  RunInOrder(&ForkHandlers::in_child_that_may_allocate);
}

bool InOwnProcess() {
  const pid_t process = getpid();
  if (own_process == 0) own_process = process;
  return own_process == process;
}

}  // namespace tally
