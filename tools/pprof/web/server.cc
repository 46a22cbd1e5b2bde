#include "tools/pprof/web/server.h"

#include <httplib.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/hosts.h"
#include "tools/pprof/base/strings.h"

namespace tally::pprof {
namespace {

std::string MachineName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return Lower(name.data());
}

}  // namespace

PageServer::PageServer(std::string_view address) : server_(std::make_unique<httplib::Server>()) {
  address = Trim(address);
  const auto [host, port] =
      Parse<int>(address) ? HostAndPort{"", address} : SplitHostAndPort(address);
  const auto wanted = Parse<uint16_t>(port.empty() ? "0" : port);
  if (!wanted || (!Contains(address, ":") && !host.empty())) {
    Fail("--http needs [HOST]:[PORT], such as --http=:8080, not '{}'", address);
  }
  host_ = host.empty() ? kLoopback : host;
  port_ = Bind(*server_, host_, *wanted);
}

PageServer::~PageServer() = default;

std::string PageServer::Url() const { return HttpUrl(host_, port_) + "/"; }

// Another site can point a name of its own at this address, and would then read the page as its
// own. It cannot do that with a number. The port may be any, since tunnels change it.
bool PageServer::IsOwnName(std::string_view host_header) const {
  const std::string name = SplitHostAndPort(host_header).host;
  if (name == host_ || IsLoopback(name)) return true;
  return !IsLoopback(host_) && (IsNumericHost(name) || name == MachineName());
}

void PageServer::Serve(const std::string& page) {
  using httplib::Request, httplib::Response;
  server_->set_default_headers({{"Cache-Control", "no-store"},
                                {"X-Content-Type-Options", "nosniff"},
                                {"X-Frame-Options", "DENY"}});
  // Everything is answered here, before the library would read a request's body.
  server_->set_pre_routing_handler([&](const Request& request, Response& response) {
    const auto refuse = [&](int status, const char* reason) {
      response.status = status;
      response.set_content(reason, "text/plain");
    };
    if (!IsOwnName(request.get_header_value("Host"))) {
      refuse(403, "pprof does not answer to this host name: use the address that it printed.\n");
    } else if (request.path != "/") {
      refuse(404, "The report is at /.\n");
    } else if (request.method != "GET" && request.method != "HEAD") {
      response.set_header("Allow", "GET, HEAD");
      refuse(405, "The report can only be read.\n");
    } else {
      // From a provider it goes out as it is. The library takes seconds to compress a large page.
      response.set_content_provider(page.size(), "text/html; charset=utf-8",
                                    [&](size_t offset, size_t length, httplib::DataSink& sink) {
                                      return offset <= page.size() &&
                                             length <= page.size() - offset &&
                                             sink.write(page.data() + offset, length);
                                    });
    }
    return httplib::Server::HandlerResponse::Handled;
  });
  server_->set_keep_alive_max_count(1);  // An unread body must not pass for the next request.
  server_->listen_after_bind();
  Fail("cannot accept connections on {}: {}", Url(), std::strerror(errno));
}

}  // namespace tally::pprof
