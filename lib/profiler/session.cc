#include "lib/profiler/session.h"

#include <sys/stat.h>

#include "lib/base/log.h"
#include "lib/calls/calls.h"
#include "lib/profiler/signal_actions.h"
#include "lib/sampler/signal_stack.h"

namespace tally {
namespace {

constinit SignalSafeLock session_lock;
constinit Settings current_settings;

// All under the session lock.
constinit std::atomic<bool> is_running = false;
constinit Path base_name;  // As it was given, before any "_PID".
constinit Path base_path;  // The same, absolute.
constinit Path full_name;
constinit OutputFile output;
constinit sampler::Filter current_filter;
constinit int64_t start_time = 0;
constinit int64_t start_uptime = 0;
constinit bool forked = false;
constinit std::pair<dev_t, ino_t> error_stream_at_fork;
constinit bool failure_reported = false;
constinit bool signal_loss_reported = false;

// An earlier program of this same process wrote it, before exec. Any older file is stale.
bool IsFromThisProcess(const char* path) {
  constexpr int64_t kClockSlack = kNanosecondsPerSecond / 20;
  struct stat status;
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return false;
  const int64_t changed = status.st_mtim.tv_sec * kNanosecondsPerSecond + status.st_mtim.tv_nsec;
  return changed >= ProcessStartTime().value_or(0) - kClockSlack;
}

// Returns the size to report, or 0 if memory ran out.
size_t Serialize(Buffer& out) {
  const StateGuard guard;
  const uint64_t call_count = calls::Collect(guard);
  ExtraValues extra = calls::Extras();
  extra.wall = current_settings.wall != WallTime::kNone;
  extra.wall_is_default = current_settings.wall == WallTime::kBySignal;
  const CpuProfileHeader header = {current_settings.period_ns, start_time,
                                   Nanoseconds(CLOCK_MONOTONIC) - start_uptime, sampler::Rows(),
                                   extra};
  const Settings::Format format = current_settings.format;
  if (format == Settings::Format::kProto ||
      (format == Settings::Format::kAuto && (calls::IsInUse() || extra.wall))) {
    ProtoWriter writer(out, header);
    sampler::WriteTo(writer, guard);
    calls::WriteTo(writer, current_settings.wall == WallTime::kFromShadowStacks, guard);
    return writer.Finish();
  }
  BinaryWriter writer(out, header);
  sampler::WriteTo(writer, guard);
  if (call_count != 0)
    writer.AddLost(call_count, "calls, which CPUPROFILE_FORMAT=legacy cannot hold");
  return writer.Finish();
}

std::pair<dev_t, ino_t> ErrorStream() {
  struct stat status = {};
  fstat(STDERR_FILENO, &status);
  return {status.st_dev, status.st_ino};
}

// A child's parent may be reading what it has redirected. And signals are blocked here, so a full
// pipe would keep even SIGTERM waiting.
bool MayPrintSummary() {
  if (forked && ErrorStream() != error_stream_at_fork) return false;
  return AwaitWritable(STDERR_FILENO, kNanosecondsPerSecond / 2);
}

void ReportFailure(std::string_view path, int error) {
  if (std::exchange(failure_reported, true)) return;
  LogLine() << "tallyprof: cannot write the profile '" << path << "': " << ErrorText(error);
}

void ReportLostSignal() {
  if (!signal_actions::HasLostSamplingSignal() || std::exchange(signal_loss_reported, true)) return;
  LogLine() << "tallyprof: the program has taken signal " << current_settings.timer_signal
            << ", so samples are missing; set CPUPROFILE_TIMER_SIGNAL to one that it does not use";
}

}  // namespace

bool Session::MayBeRunning() { return is_running; }
void Session::Configure(const Settings& settings) { current_settings = settings; }
const Settings& Session::settings() { return current_settings; }

Session::Session() : guard_(session_lock) {}

bool Session::Start(std::string_view name, bool add_pid, const sampler::Filter& filter) {
  if (is_running || !Thread::InOwnProcess()) return false;
  base_name.Shorten(0);
  base_name << name;
  base_path.Shorten(0);
  AppendAbsolute(base_path, name);
  forked = false;
  if (!OpenOutput(add_pid)) return false;
  current_filter = filter;
  is_running = true;
  signal_actions::GuardAgainstDeath(true);
  StartMeasuring();
  return true;
}

void Session::Stop() {
  if (!running()) return;
  Write(true);
  output.Close();
  {
    const StateGuard guard;
    sampler::Stop(guard);
    calls::Stop(guard);
  }
  signal_actions::GuardAgainstDeath(false);
  is_running = false;
}

void Session::Flush() {
  if (running() && output.is_rewritable()) Write(false);
}

// A child that was forked only to exec leaves its name to the program that follows.
void Session::WriteBeforeExec() {
  if (!running()) return;
  if (forked && sampler::Periods() == 0 && calls::Collect(StateGuard()) == 0) {
    return output.RemoveIfEmpty();
  }
  if (!output.is_rewritable()) return Stop();
  Write(!forked);
}

void Session::RestartInChild() {
  {
    const StateGuard guard;
    Thread::KeepOnlyCaller(guard);
    sampler::ResetAfterFork(guard);
    calls::ResetAfterFork(guard);
  }
  if (!is_running) return;
  const bool is_file = output.is_rewritable();
  output.Close();
  forked = true;
  error_stream_at_fork = ErrorStream();
  if (is_file && OpenOutput(true)) return StartMeasuring();
  if (is_file) ReportFailure(full_name.view(), errno);
  calls::Stop(StateGuard());
  signal_actions::GuardAgainstDeath(false);
  is_running = false;
}

bool Session::running() const { return is_running && Thread::InOwnProcess(); }
std::string_view Session::name() const { return full_name.view(); }
int64_t Session::start_time_ns() const { return start_time; }

bool Session::OpenOutput(bool add_pid) {
  failure_reported = false;
  full_name.Shorten(0);
  full_name << (forked ? base_path : base_name).view();
  if (add_pid) {
    full_name << '_' << getpid();
    const size_t plain_size = full_name.size();
    for (int program = 2; !forked && IsFromThisProcess(full_name.c_str()); ++program) {
      full_name.Shorten(plain_size);
      full_name << '_' << program;
    }
  }
  if (full_name.full()) errno = ENAMETOOLONG;
  return !full_name.full() && output.Open(full_name.view());
}

void Session::StartMeasuring() {
  start_time = Nanoseconds(CLOCK_REALTIME);
  start_uptime = Nanoseconds(CLOCK_MONOTONIC);
  const int signal = current_settings.timer_signal;
  const bool can_sample = signal_actions::ClaimForSampling(signal);
  if (!can_sample) {
    LogLine() << "Disabling profiler because signal " << signal << " handler is already in use.";
  }
  const StateGuard guard;
  SignalStack::Install(guard);
  calls::Start(guard);
  if (can_sample)
    sampler::Start({signal, current_settings.period_ns, current_settings.wall}, current_filter,
                   guard);
}

// Other threads go on while the bytes are written, so a slow disk holds up only this one.
void Session::Write(bool summarize) {
  ReportLostSignal();
  Buffer bytes;
  const size_t size = Serialize(bytes);
  const uint64_t periods = sampler::Periods();
  if (size == 0 || bytes.failed()) return ReportFailure(output.path().view(), ENOMEM);
  const bool has_snapshots = current_settings.interval_ns != 0;
  if (!(has_snapshots ? output.Replace(bytes.view()) : output.Write(bytes.view()))) {
    return ReportFailure(output.path().view(), errno);
  }
  failure_reported = false;
  if (!summarize || !MayPrintSummary()) return;
  LogLine() << "PROFILE: interrupts/evictions/bytes = " << periods << "/0/" << size;
}

}  // namespace tally
