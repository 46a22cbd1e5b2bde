#include "tools/pprof/web/server.h"

#include <arpa/inet.h>
#include <httplib.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "tools/pprof/profile/error.h"
#include "tools/pprof/profile/strings.h"

namespace tally::pprof {
namespace {

constexpr std::string_view kLoopback = "127.0.0.1";

struct Address {
  std::string host;  // In lower case, and without the brackets of IPv6.
  std::string_view port;
};

Address SplitAddress(std::string_view text) {
  size_t colon = text.rfind(':');
  if (text.ends_with(']')) colon = text.npos;
  std::string_view host = text.substr(0, colon);
  if (host.ends_with(']') && Consume(host, "[")) host.remove_suffix(1);
  return {Lower(host), colon == text.npos ? "" : text.substr(colon + 1)};
}

bool IsNumeric(const std::string& host) {
  in6_addr parsed{};
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

std::string MachineName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return Lower(name.data());
}

}  // namespace

PageServer::PageServer(std::string_view address) : server_(std::make_unique<httplib::Server>()) {
  address = Trim(address);
  const auto [host, port] = Parse<int>(address) ? Address{"", address} : SplitAddress(address);
  const auto wanted = Parse<uint16_t>(port.empty() ? "0" : port);
  if (!wanted || (!Contains(address, ":") && !host.empty())) {
    Fail("--http needs [HOST]:[PORT], such as --http=:8080, not '{}'", address);
  }
  host_ = host.empty() ? kLoopback : host;
  // The library's own choice, SO_REUSEPORT, would share a port that is in use.
  server_->set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  errno = 0;
  port_ = *wanted == 0                            ? server_->bind_to_any_port(host_)
          : server_->bind_to_port(host_, *wanted) ? *wanted
                                                  : -1;
  if (port_ < 0) {
    const bool is_from_bind = errno == EADDRINUSE || errno == EADDRNOTAVAIL || errno == EACCES;
    Fail("cannot listen on {}: {}", address, is_from_bind ? std::strerror(errno) : "unknown host");
  }
}

PageServer::~PageServer() = default;

std::string PageServer::Url() const {
  return fmt::format("http://{}:{}/", Contains(host_, ":") ? "[" + host_ + "]" : host_, port_);
}

// Another site can point a name of its own at this address, and would then read the page as its
// own. It cannot do that with a number. The port may be any, since tunnels change it.
bool PageServer::IsOwnName(std::string_view host_header) const {
  const auto is_loopback = [](const std::string& host) {
    return host == "localhost" || host == "::1" || (IsNumeric(host) && host.starts_with("127."));
  };
  const std::string name = SplitAddress(host_header).host;
  if (name == host_ || is_loopback(name)) return true;
  return !is_loopback(host_) && (IsNumeric(name) || name == MachineName());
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
