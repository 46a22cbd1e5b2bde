#include "tools/tallyprof/attach/attach.h"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <future>

#include "lib/base/system.h"
#include "lib/sampler/wait_account.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/tallyprof/attach/perf_sampler.h"
#include "tools/tallyprof/attach/remote_profile.h"
#include "tools/tallyprof/attach/trace_sampler.h"

namespace tally::launcher {
namespace {

constexpr int64_t kLongestPause = kNanosecondsPerSecond / 100;
constexpr int64_t kNameLifetime = kNanosecondsPerSecond / 4;
constexpr int64_t kCodeLifetime = kNanosecondsPerSecond / 10;

// With thousands of threads, looks become rarer so that we take no more than this part of a core.
constexpr int64_t kPausePerLook = 4;

int64_t Now() { return Nanoseconds(CLOCK_MONOTONIC); }

sigset_t SetOf(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

int64_t PeriodFromEnvironment() {
  constexpr int64_t kUsualFrequency = 100, kHighestFrequency = 4000;
  const std::string_view text = pprof::Trim(pprof::Variable("CPUPROFILE_FREQUENCY"));
  const auto hertz = text.empty() ? kUsualFrequency : pprof::Parse<int64_t>(text).value_or(0);
  if (hertz <= 0) pprof::Fail("CPUPROFILE_FREQUENCY={} is not a number of samples a second", text);
  return kNanosecondsPerSecond / std::min(hertz, kHighestFrequency);
}

struct Thread {
  std::string name;
  int64_t named_at = 0;

  // The rest is only for wall time and for ptrace.
  std::optional<pprof::Descriptor> schedule;
  int64_t sampled_cpu_ns = 0;
  WaitAccount account;
  int64_t core_wait_ns = 0;  // For its next CPU sample.
  RemoteProfile::Locations place;
  ThreadState state = ThreadState::kOther;
};

class Attachment {
 public:
  Attachment(const Target& target, bool has_wall_time)
      : target_(target),
        has_wall_time_(has_wall_time),
        profile_(target, period_ns_, has_wall_time) {
    if (const std::string obstacle = has_wall_time ? target.ObstacleToTracing() : "";
        !obstacle.empty()) {
      pprof::Fail("--wall cannot see where process {} waits: {}", target.pid(), obstacle);
    }
    ChooseSampler();
    start_cpu_ns_ = cpu_ns_ = target.CpuTime();
  }

  void Run(std::optional<double> seconds, const sigset_t& endings) {
    const int64_t end = seconds ? Now() + static_cast<int64_t>(*seconds * 1e9) : INT64_MAX;
    while (Poll() && Now() < end) {
      const timespec pause =
          ToTimespec(std::clamp<int64_t>(end - Now(), 0, std::min(period_ns_, kLongestPause)));
      if (sigtimedwait(&endings, nullptr, &pause) > 0) break;
    }
    next_look_ = 0;
    Poll();
    for (auto& [tid, thread] : threads_) Close(thread, false);
    lost_ = perf_ ? perf_->lost() : 0;
    perf_.reset();
  }

  std::string Finish() { return profile_.Finish(cpu_ns_ - start_cpu_ns_, lost_); }

 private:
  void ChooseSampler() {
    try {
      perf_.emplace(target_, period_ns_);
    } catch (const pprof::Error& without_perf) {
      try {
        tracer_.emplace(target_);
      } catch (const pprof::Error& without_ptrace) {
        pprof::Fail("cannot sample process {}. For perf events, {}. For ptrace, {}", target_.pid(),
                    without_perf.what(), without_ptrace.what());
      }
      fmt::print(stderr,
                 "tallyprof: {}. So running threads are stopped by ptrace for each sample, which "
                 "can shorten a large write.\n",
                 without_perf.what());
    }
  }

  // False once the process has ended.
  bool Poll() {
    const bool is_alive = !target_.HasEnded();
    cpu_ns_ = std::max(cpu_ns_, target_.CpuTime());
    if (perf_) {
      perf_->Drain(
          {[&](const StackCopy& copy) { AddCpuSample(copy, 1); }, [&] { profile_.NoteNewCode(); }});
    } else {
      tracer_->ReleaseLateThreads();
      if (Now() >= next_code_check_) {
        next_code_check_ = Now() + kCodeLifetime;
        profile_.NoteNewCode();
      }
    }
    if (is_alive && (has_wall_time_ || tracer_) && Now() >= next_look_) LookAtAll();
    return is_alive;
  }

  Thread& Named(pid_t tid) {
    Thread& thread = threads_[tid];
    if (const int64_t now = Now(); now - thread.named_at >= kNameLifetime) {
      std::string name = target_.Read(fmt::format("task/{}/comm", tid));
      if (name.ends_with('\n')) name.pop_back();
      if (!name.empty()) thread.name = std::move(name);
      thread.named_at = now;
    }
    return thread;
  }

  void AddCpuSample(const StackCopy& copy, int64_t periods) {
    Thread& thread = Named(copy.tid);
    const RemoteProfile::Locations stack = profile_.Unwind(copy);
    profile_.AddCpuTime(stack, thread.name, periods);
    profile_.AddWallTime(stack, thread.name, ThreadState::kWaitingForCore,
                         std::exchange(thread.core_wait_ns, 0));
  }

  void LookAtAll() {
    const int64_t start = Now(), cpu_before = Nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    std::vector<pid_t> living = target_.Threads();
    std::ranges::sort(living);
    for (const pid_t tid : living) Look(tid);
    for (auto entry = threads_.begin(); entry != threads_.end();) {
      const bool has_ended = !std::ranges::binary_search(living, entry->first);
      if (has_ended) Close(entry->second, true);
      entry = has_ended ? threads_.erase(entry) : std::next(entry);
    }
    last_look_ = start;
    next_look_ = start + kPausePerLook * (Nanoseconds(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
  }

  void Look(pid_t tid) {
    Thread& thread = threads_[tid];
    const bool is_new = !thread.schedule;
    if (is_new) {
      auto file = target_.Open(fmt::format("task/{}/schedstat", tid));
      if (!file) return;
      thread.schedule.emplace(std::move(*file));
    }
    const std::string schedule = ReadAgain(thread.schedule->get());
    const ScheduleTimes times = ScheduleTimes::Parse(schedule);
    const int64_t now = Now();
    if (schedule.empty()) return;
    if (is_new) {
      // One that has started since the last look did so half way, on average.
      thread.account =
          last_look_ == 0 ? WaitAccount(now, times) : WaitAccount((last_look_ + now) / 2, {});
      thread.sampled_cpu_ns = thread.account.times().cpu_ns;
    }
    const ScheduleTimes& before = thread.account.times();
    if (thread.account.is_blocked() && times.turns == before.turns &&
        times.cpu_ns == before.cpu_ns) {
      return thread.account.NoteStillBlocked(now);
    }
    const std::string text = target_.Read(fmt::format("task/{}/syscall", tid));
    const auto call = BlockedCall::Parse(text);
    if (text.empty() || (call && call->pc == 0)) return;  // It is ending.
    if (!has_wall_time_) {
      thread.account.Look(now, times, call.has_value());
    } else if (!call || !LookAtWait(tid, *call, now, schedule)) {
      thread.core_wait_ns += thread.account.Look(now, times, false).core_wait;
    }
    const int64_t periods = (times.cpu_ns - thread.sampled_cpu_ns + period_ns_ / 2) / period_ns_;
    if (!tracer_ || call || periods <= 0) return;
    tracer_->Sample(tid, [&](const StackCopy& copy) {
      thread.sampled_cpu_ns += periods * period_ns_;
      AddCpuSample(copy, periods);
    });
  }

  // False if the thread has run meanwhile, so that its stack did not hold still.
  bool LookAtWait(pid_t tid, const BlockedCall& call, int64_t now, const std::string& schedule) {
    Thread& thread = Named(tid);
    const std::string bytes = target_.ReadMemory(call.sp, kStackBytes);
    if (ReadAgain(thread.schedule->get()) != schedule) return false;
    StackCopy copy = {.tid = tid, .bytes = bytes};
    copy.registers[cpu::kStackRegister] = call.sp;
    copy.registers[cpu::kPcRegister] = call.pc - 1;
    for (size_t at = 0; call.number >= 0 && at < std::size(call.arguments); ++at) {
      copy.registers[cpu::kSystemCallRegisters[at]] = call.arguments[at];
    }
    ThreadState state = call.State();
    bool is_in_condition_wait = false;
    RemoteProfile::Locations place = profile_.Unwind(
        copy,
        state == ThreadState::kLock && call.MayBeConditionWait() ? &is_in_condition_wait : nullptr);
    if (is_in_condition_wait) state = ThreadState::kOther;
    Charge(thread, thread.account.Look(now, ScheduleTimes::Parse(schedule), true), place, state);
    thread.place = std::move(place);
    thread.state = state;
    return true;
  }

  void Charge(Thread& thread, const WaitAccount::Shares& shares,
              const RemoteProfile::Locations& later, ThreadState state) {
    const RemoteProfile::Locations& earlier = thread.place.empty() ? later : thread.place;
    profile_.AddWallTime(earlier, thread.name, thread.state, shares.earlier);
    profile_.AddWallTime(earlier, thread.name, ThreadState::kWaitingForCore,
                         shares.core_wait + std::exchange(thread.core_wait_ns, 0));
    profile_.AddWallTime(later, thread.name, state, shares.later);
  }

  void Close(Thread& thread, bool has_ended) {
    if (!has_wall_time_ || !thread.schedule) return;
    WaitAccount& account = thread.account;
    const int64_t end = has_ended ? (account.seen_until() + Now()) / 2 : account.seen_until();
    if (account.is_blocked()) {
      account.NoteStillBlocked(end);
      Charge(thread, account.Look(end, account.times(), true), thread.place, thread.state);
    } else {
      Charge(thread, account.Settle(), profile_.Row(kUnknownWaitRow), ThreadState::kOther);
    }
  }

  const Target& target_;
  const bool has_wall_time_;
  const int64_t period_ns_ = PeriodFromEnvironment();
  RemoteProfile profile_;
  std::optional<PerfSampler> perf_;
  std::optional<TraceSampler> tracer_;

  std::map<pid_t, Thread> threads_;
  int64_t start_cpu_ns_ = 0;
  int64_t cpu_ns_ = 0;
  int64_t last_look_ = 0;
  int64_t next_look_ = 0;
  int64_t next_code_check_ = 0;
  uint64_t lost_ = 0;
};

void AllowManyDescriptors() {
  rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

std::string Attach(const Target& target, const Options& options) {
  AllowManyDescriptors();
  // Ctrl-Z must not catch us while a thread of the process is stopped.
  const sigset_t endings = SetOf({SIGINT, SIGTERM, SIGHUP});
  const sigset_t blocked = SetOf({SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGTSTP});
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  std::signal(SIGCHLD, SIG_DFL);

  Attachment attachment(target, options.mode == Mode::kWall);
  fmt::print(stderr, "tallyprof: profiling process {} ({}) {}\n", target.pid(),
             pprof::Printable(target.ProgramName()),
             options.seconds ? fmt::format("for {} s", *options.seconds)
                             : "until Ctrl-C, or until it ends");
  // When this thread ends, the kernel lets go of any thread that it still traces.
  std::async(std::launch::async, [&] { attachment.Run(options.seconds, endings); }).get();

  // `timeout` and shells send a second signal, which must not cost the profile.
  const timespec no_wait = {};
  while (sigtimedwait(&endings, nullptr, &no_wait) > 0) continue;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return attachment.Finish();
}

}  // namespace tally::launcher
