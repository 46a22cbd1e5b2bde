// What each path of the live endpoint answers; doc/launcher.md lists them. Thread-safe.
#pragma once

#include <mutex>

#include "tools/pprof/web/http_server.h"
#include "tools/tallyprof/processes.h"

namespace tally::launcher {

using pprof::HttpReply, pprof::HttpRequest;

class Endpoint {
 public:
  explicit Endpoint(Processes& processes) : processes_(processes) {}

  // An empty token is none.
  pprof::HttpService Service(const std::string& token);

 private:
  HttpReply Answer(const HttpRequest& request);
  HttpReply Route(const HttpRequest& request);
  std::string Index();
  ProcessList Choose(std::optional<pid_t> pid, bool only_one);
  std::vector<std::string> Profile(const ProcessList& chosen, channel::Request start,
                                   const HttpRequest& request);
  std::string NameAddresses(Process& process, const std::string& body);
  std::string ToProto(const std::vector<std::string>& profiles, bool only_in_use);

  Processes& processes_;
  std::mutex profiling_;    // Held for the length of a CPU profile.
  std::mutex symbolizing_;  // One report at a time, so that the server keeps its CPUs and memory.
};

}  // namespace tally::launcher
