// What each path of the live endpoint answers; doc/launcher.md lists them. Thread-safe.
#pragma once

#include <mutex>

#include "tools/tallyprof/http.h"
#include "tools/tallyprof/processes.h"

namespace tally::launcher {

class Endpoint {
 public:
  explicit Endpoint(Processes& processes) : processes_(processes) {}

  HttpReply Answer(const HttpRequest& request);

 private:
  HttpReply Route(const HttpRequest& request);
  std::string Index();
  ProcessList Choose(std::optional<pid_t> pid, bool only_one);
  std::vector<std::string> Profile(const ProcessList& chosen, channel::Request start,
                                   const HttpRequest& request);
  std::string NameAddresses(Process& process, const std::string& body);
  std::string ToProto(const std::vector<std::string>& profiles);

  Processes& processes_;
  std::mutex profiling_;    // Held for the length of a CPU profile.
  std::mutex symbolizing_;  // One pprof at a time, so that the server keeps its CPUs and memory.
};

}  // namespace tally::launcher
