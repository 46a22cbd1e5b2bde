// Serves one page at `/`. No request names a file, so none can read one.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tools/pprof/base/hosts.h"
#include "tools/pprof/web/http_server.h"

namespace tally::pprof {

class PageServer {
 public:
  // Listens on [HOST]:[PORT], by default loopback and a free port.
  explicit PageServer(std::string_view address);

  std::string Url() const;
  // Returns only by failing.
  [[noreturn]] void Serve(const std::string& page);

 private:
  explicit PageServer(const HostAndPort& address);

  bool IsOwnName(std::string_view host_header) const;
  std::optional<HttpReply> Refuse(const HttpRequest& request) const;

  const std::string host_;
  HttpServer server_;
};

}  // namespace tally::pprof
