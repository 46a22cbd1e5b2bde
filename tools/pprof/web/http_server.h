// An HTTP server that no client can hold up or make large, for the web view and the launcher.
// doc/launcher.md lists its limits. Each connection carries one request, on a thread of its own.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tally::pprof {

struct HttpRequest {
  std::optional<std::string> Header(const std::string& lower_case_name) const;

  std::string method;
  std::string path;
  std::multimap<std::string, std::string> parameters;
  std::multimap<std::string, std::string> headers;  // Their names are in lower case.
  std::string body;
  int socket = -1;  // Only for noticing that the client has gone.
};

constexpr std::string_view kPlainText = "text/plain; charset=utf-8";

struct HttpReply {
  int status = 200;
  std::string body = {};
  std::string_view type = kPlainText;
  std::map<std::string, std::string> headers = {};
  std::string_view lasting_body = {};  // In place of `body`, for text too large to copy each time.
};

// Both functions are called on many threads at once. What they throw is a 500.
struct HttpService {
  // Sees a request before its body is read, and returns the reply if it is not to be answered.
  std::function<std::optional<HttpReply>(const HttpRequest&)> refuse;
  std::function<HttpReply(const HttpRequest&)> answer;
  std::chrono::seconds time_to_receive{60};
};

class HttpServer {
 public:
  // Takes the port, or a free one for 0, or fails. Starts no thread.
  HttpServer(const std::string& host, uint16_t port);

  std::string url() const;

  // Serves until the process ends, on threads that have the caller's signal mask.
  void Start(HttpService service);

  // Waits a few seconds at most for the requests that are being answered.
  void Drain();

 private:
  class Implementation;
  std::shared_ptr<Implementation> implementation_;
};

}  // namespace tally::pprof
