// Serves one page at `/`. No request names a file, so none can read one.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace httplib {
class Server;
}

namespace tally::pprof {

class PageServer {
 public:
  // Listens on [HOST]:[PORT], by default loopback and a free port.
  explicit PageServer(std::string_view address);
  ~PageServer();

  std::string Url() const;
  // Returns only by failing.
  void Serve(const std::string& page);

 private:
  bool IsOwnName(std::string_view host_header) const;

  std::string host_;
  int port_ = 0;
  const std::unique_ptr<httplib::Server> server_;
};

}  // namespace tally::pprof
