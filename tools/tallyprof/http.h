// An HTTP server that no client can hold up or make large.
//
// cpp-httplib parses requests and writes replies, but the connections are ours. Its own loop limits
// neither the size of a request's head nor the time for all of it, lets idle clients take every
// thread, and does not show a handler that its client has gone.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "tools/tallyprof/options.h"

namespace tally::launcher {

struct HttpRequest {
  bool is_post;  // If not, GET or HEAD.
  bool is_head;
  std::string path;
  std::multimap<std::string, std::string> parameters;
  std::string body;
  int socket;  // Only for noticing that the client has gone.
};

struct HttpReply {
  int status = 200;
  std::string body;
  bool is_text = true;
};

class HttpServer {
 public:
  // Called on many threads at once, and only for clients that may ask. What it throws is a 500.
  using Handler = std::function<HttpReply(const HttpRequest&)>;

  // Takes the port, or fails.
  HttpServer(const Listen& listen, Handler handler);
  ~HttpServer();

  std::string url() const;

  // Accepts connections for ever.
  [[noreturn]] void Serve();

  // Waits a few seconds at most for the requests that are being answered.
  void Drain();

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace tally::launcher
