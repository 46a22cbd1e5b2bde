// The launcher's end of the channel (lib/profiler/channel.h). Thread-safe.
#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "lib/profiler/channel.h"
#include "tools/pprof/base/files.h"

namespace tally::launcher {

// Why a request cannot be answered now, with the HTTP status that says so.
struct Refusal : std::runtime_error {
  Refusal(int http_status, const std::string& why) : runtime_error(why), status(http_status) {}
  int status;
};

// One process of the command, until it ends or calls exec. Its answers are empty after that.
class Process {
 public:
  explicit Process(pprof::Descriptor connection);

  pid_t pid() const { return pid_; }
  bool IsConnected() const;
  double CpuSeconds() const;
  std::string CommandLine() const;  // With a NUL after each word.

  // The heap, its growth, the waits for locks or the mappings.
  std::string Fetch(channel::Request request);

  // A CPU profile. It is cut short if the process ends, or the socket `client` is hung up.
  std::string Profile(channel::Request start, std::chrono::duration<double> duration, int client);

 private:
  class Pipe;
  void Ask(channel::Request request, Pipe& pipe);

  const pprof::Descriptor connection_;
  pid_t pid_ = 0;
  std::mutex asking_;
};

using ProcessList = std::vector<std::shared_ptr<Process>>;

class Processes {
 public:
  Processes();

  // The value of channel::kVariable that leads here.
  std::string Invitation() const;

  // Accepts connections for ever.
  [[noreturn]] void Serve();

  // Oldest first, and never empty: it waits a moment for a program that is only starting.
  ProcessList List();

 private:
  void Admit(pprof::Descriptor connection);
  void ForgetEnded();

  const std::string name_;
  const std::string secret_;
  const pprof::Descriptor listener_;
  std::mutex mutex_;
  std::condition_variable admitted_;
  ProcessList processes_;
  bool limit_reported_ = false;
};

}  // namespace tally::launcher
