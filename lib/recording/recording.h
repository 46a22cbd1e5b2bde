#pragma once

#include <optional>
#include <span>

#include "lib/base/buffer.h"
#include "lib/base/output_name.h"
#include "lib/recording/source.h"

namespace tally {

// A CPU profile from its start to its file: its settings, its output, and the sources that hold its
// totals. Thread-safe and async-signal-safe, but for Initialize.
//
// Its lock comes before all others. It is held while a profile is encoded and written, so only
// those wait for it who want to start, stop or write one.
class Recording {
 public:
  constexpr explicit Recording(std::span<Source* const> sources) : sources_(sources) {}

  void Initialize(const Settings& settings);

  // False if the file cannot be created, with errno set; or with EBUSY, if a profile is running.
  bool Start(std::string_view name, const Settings& settings);
  bool Start(const OutputName& name, std::string_view ending, const Settings& settings);

  // Sources may record from the moment of loading, in case a profile starts. This ends that.
  void StopSourcesIfIdle();

  // Each does nothing if no profile is running.
  void Stop();
  void StopIfNamed(std::string_view name);
  void Flush();
  void WriteBeforeExec();
  void HandOver(uid_t user);
  void Poll();

  // In the child of a fork: goes on in a file of its own, with none of the parent's work.
  void RestartInChild();

  // For what a source offers beside its part in profiles.
  template <typename Work>
  auto UnderLock(Work work) {
    const Guard guard(lock_);
    return work();
  }

  // The rest do not take the lock.
  bool MayBeRunning() const { return running_; }

  struct Status {
    int64_t start_time_ns;
    uint64_t periods;
  };
  // Nothing if no profile is running. `name` gets as much of the file's as fits before a NUL.
  std::optional<Status> ReadStatus(std::span<char> name);

  // As those of Source; the period is the shortest.
  int64_t PollPeriod(const Settings& settings) const;
  void OnThreadStart(const ThreadListGuard& guard);
  void PauseThread(const ThreadListGuard& guard);

 private:
  using Guard = SignalSafeLock::Guard;

  bool IsRunningHere() const;
  bool Begin(const Settings& settings, const Guard&);
  bool OpenOutput(const Guard&);
  void StartSources(const Guard&);
  void Finish(const Guard&);
  void End(const Guard&);
  void Collect(const Guard&);
  size_t Encode(Buffer& out, const Guard&) const;
  void Write(bool summarize, const Guard&);
  bool WriteToTemporaryFolder(std::string_view bytes, const Guard&);
  void ReportFailure(int error, const Guard&);
  bool MayPrint() const;
  uint64_t Periods() const;

  const std::span<Source* const> sources_;

  SignalSafeLock lock_;
  std::atomic<bool> running_ = false;
  bool guards_against_death_ = false;
  Settings settings_;
  OutputName name_;
  FixedText<16> ending_;
  OutputFile output_;
  int64_t start_uptime_ns_ = 0;
  std::optional<FileId> error_stream_at_fork_;  // Only if it went on from a fork.
  bool failure_reported_ = false;

  // To change these takes both locks, and to read them either.
  SignalSafeLock status_lock_;
  Path shown_name_;
  int64_t start_time_ns_ = 0;
};

}  // namespace tally
