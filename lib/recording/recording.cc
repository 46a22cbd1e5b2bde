#include "lib/recording/recording.h"

#include <algorithm>

#include "lib/base/environment.h"
#include "lib/base/fork.h"
#include "lib/base/log.h"
#include "lib/base/memory_reserve.h"
#include "lib/format/binary_writer.h"
#include "lib/format/proto_writer.h"
#include "lib/process/signal_actions.h"

namespace tally {

void Recording::Initialize(const Settings& settings) {
  for (Source* source : sources_) source->Initialize(settings);
}

bool Recording::Start(std::string_view name, const Settings& settings) {
  const Guard guard(lock_);
  errno = EBUSY;
  if (running_ || !InOwnProcess()) return false;
  name_.Set(name);
  ending_.Shorten(0);
  return Begin(settings, guard);
}

bool Recording::Start(const OutputName& name, std::string_view ending, const Settings& settings) {
  const Guard guard(lock_);
  errno = EBUSY;
  if (running_ || !InOwnProcess()) return false;
  name_ = name;
  ending_.Shorten(0);
  ending_ << ending;
  return Begin(settings, guard);
}

void Recording::StopSourcesIfIdle() {
  const Guard guard(lock_);
  if (!running_) End(guard);
}

void Recording::Stop() {
  const Guard guard(lock_);
  if (IsRunningHere()) Finish(guard);
}

void Recording::StopIfNamed(std::string_view name) {
  const Guard guard(lock_);
  if (IsRunningHere() && shown_name_.view() == name) Finish(guard);
}

void Recording::Flush() {
  const Guard guard(lock_);
  if (IsRunningHere() && output_.is_rewritable()) Write(false, guard);
}

// A child that was forked only to exec leaves its name to the program that follows.
void Recording::WriteBeforeExec() {
  const Guard guard(lock_);
  if (!IsRunningHere()) return;
  if (!output_.is_rewritable()) return Finish(guard);
  if (!error_stream_at_fork_) return Write(true, guard);
  Collect(guard);
  const auto has_data = [](const Source* source) { return source->HasData(); };
  if (std::any_of(sources_.begin(), sources_.end(), has_data) || !output_.RemoveIfEmpty()) {
    Write(false, guard);
  }
}

void Recording::HandOver(uid_t user) {
  const Guard guard(lock_);
  if (!running_) return;
  if (InOwnProcess()) output_.HandOver(user);
  if (output_.is_rewritable()) name_.HandOver(user);
}

void Recording::Poll() {
  const Guard guard(lock_);
  if (!running_) return;
  for (Source* source : sources_) source->Poll();
}

void Recording::RestartInChild() {
  const Guard guard(lock_);
  for (Source* source : sources_) source->ForgetParent();
  output_.Close();
  if (!running_ || !output_.is_rewritable()) return End(guard);
  error_stream_at_fork_ = FileId::Of(STDERR_FILENO);
  name_.AddPid(ending_.view());
  ending_.Shorten(0);
  settings_.span = Settings::Span::kOtherProcess;
  if (OpenOutput(guard)) return StartSources(guard);
  ReportFailure(errno, guard);
  End(guard);
}

std::optional<Recording::Status> Recording::ReadStatus(std::span<char> name) {
  const Guard guard(status_lock_);
  if (!IsRunningHere()) return std::nullopt;
  const size_t size = std::min(shown_name_.size(), name.size() - 1);
  *std::copy_n(shown_name_.c_str(), size, name.data()) = '\0';
  return Status{start_time_ns_, Periods()};
}

int64_t Recording::PollPeriod(const Settings& settings) const {
  int64_t shortest = 0;
  for (const Source* source : sources_) {
    const int64_t period = source->PollPeriod(settings);
    if (period != 0 && (shortest == 0 || period < shortest)) shortest = period;
  }
  return shortest;
}

void Recording::OnThreadStart(const ThreadListGuard& guard) {
  for (Source* source : sources_) source->OnThreadStart(guard);
}

void Recording::PauseThread(const ThreadListGuard& guard) {
  for (Source* source : sources_) source->PauseThread(guard);
}

bool Recording::IsRunningHere() const { return running_ && InOwnProcess(); }

bool Recording::Begin(const Settings& settings, const Guard& guard) {
  settings_ = settings;
  error_stream_at_fork_.reset();
  if (!OpenOutput(guard)) return false;
  running_ = true;
  memory_reserve::Keep();
  if (!std::exchange(guards_against_death_, true)) signal_actions::GuardAgainstDeath(true);
  StartSources(guard);
  return true;
}

bool Recording::OpenOutput(const Guard&) {
  failure_reported_ = false;
  if (!name_.Open(output_, ending_.view())) return false;
  if (name_.is_diverted() && MayPrint()) {
    LogLine() << "tallyprof: '" << name_.base().as_given() << "' is in use or out of reach, so "
              << "this profile is '" << output_.path.view() << "'";
  }
  const Guard guard(status_lock_);
  shown_name_.Shorten(0);
  shown_name_ << (error_stream_at_fork_ ? output_.path.view() : output_.path.as_given());
  start_time_ns_ = Nanoseconds(CLOCK_REALTIME);
  return true;
}

void Recording::StartSources(const Guard&) {
  start_uptime_ns_ = Nanoseconds(CLOCK_MONOTONIC);
  for (Source* source : sources_) source->Start(settings_);
}

void Recording::Finish(const Guard& guard) {
  Write(true, guard);
  output_.Close();
  End(guard);
}

void Recording::End(const Guard&) {
  for (Source* source : sources_) source->Stop();
  if (std::exchange(guards_against_death_, false)) signal_actions::GuardAgainstDeath(false);
  running_ = false;
}

void Recording::Collect(const Guard&) {
  const memory_reserve::Access reserve;
  for (Source* source : sources_) source->Collect();
}

// Returns the size to report, or 0 if memory ran out.
size_t Recording::Encode(Buffer& out, const Guard&) const {
  CpuProfileHeader header = {settings_.period_ns,
                             start_time_ns_,
                             Nanoseconds(CLOCK_MONOTONIC) - start_uptime_ns_,
                             {},
                             false};
  for (const Source* source : sources_) source->Describe(header);
  const auto encode_with = [&](auto&& writer) {
    for (const Source* source : sources_) source->WriteTo(writer);
    const size_t size = writer.Finish();
    return out.failed() ? 0 : size;
  };
  const bool is_proto = settings_.format == Settings::Format::kProto ||
                        (settings_.format == Settings::Format::kAuto && header.needs_proto);
  return is_proto ? encode_with(ProtoWriter(out, header)) : encode_with(BinaryWriter(out, header));
}

void Recording::Write(bool summarize, const Guard& guard) {
  const memory_reserve::Access reserve;
  Collect(guard);
  Buffer bytes;
  const size_t size = Encode(bytes, guard);
  if (size == 0) return ReportFailure(ENOMEM, guard);
  const bool is_programs = !name_.is_from_environment() && settings_.interval_ns == 0;
  if (!output_.Write(bytes.view(),
                     is_programs ? OutputFile::Way::kInPlace : OutputFile::Way::kByRename)) {
    const int error = errno;
    ReportFailure(error, guard);
    const bool is_out_of_reach = error == EACCES || error == ENOENT || error == EROFS;
    if (!is_out_of_reach || !WriteToTemporaryFolder(bytes.view(), guard)) return;
  }
  failure_reported_ = false;
  if (!summarize || !MayPrint()) return;
  LogLine() << "PROFILE: interrupts/evictions/bytes = " << Periods() << "/0/" << size;
}

// The last resort of a process that has closed its descriptors and may not open the file again.
bool Recording::WriteToTemporaryFolder(std::string_view bytes, const Guard&) {
  const std::string_view folder = GetTrimmedVariable("TMPDIR");
  Buffer name;
  name << (folder.empty() ? "/tmp" : folder) << '/' << name_.base().last_part();
  name_.Set(name.view());
  name_.AddPid();
  if (!name_.Open(output_) || !output_.Write(bytes)) return false;
  LogLine() << "tallyprof: the profile is in '" << output_.path.view() << "' instead";
  return true;
}

void Recording::ReportFailure(int error, const Guard&) {
  if (std::exchange(failure_reported_, true)) return;
  LogLine() << "tallyprof: cannot write the profile '" << output_.path.view()
            << "': " << ErrorText(error);
}

// A child's parent may be reading what it has redirected.
bool Recording::MayPrint() const {
  return !error_stream_at_fork_ || FileId::Of(STDERR_FILENO) == *error_stream_at_fork_;
}

uint64_t Recording::Periods() const {
  uint64_t periods = 0;
  for (const Source* source : sources_) periods += source->Periods();
  return periods;
}

}  // namespace tally
