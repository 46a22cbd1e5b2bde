#include "tools/pprof/base/hosts.h"

#include <arpa/inet.h>
#include <httplib.h>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"

namespace tally::pprof {

HostAndPort SplitHostAndPort(std::string_view text) {
  if (const size_t end = text.find(']'); text.starts_with('[') && end != text.npos) {
    std::string_view port = text.substr(end + 1);
    if (port.empty() || Consume(port, ":")) return {Lower(text.substr(1, end - 1)), port};
  }
  const std::string_view host = TakeUntil(text, ':');
  return {Lower(host), text};
}

bool IsNumericHost(const std::string& host) {
  in6_addr parsed{};
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

bool IsLoopback(const std::string& host) {
  in_addr v4;
  in6_addr v6;
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return host == "localhost";
}

std::string HttpUrl(std::string_view host, int port) {
  return Contains(host, ":") ? fmt::format("http://[{}]:{}", host, port)
                             : fmt::format("http://{}:{}", host, port);
}

uint16_t Bind(httplib::Server& server, const std::string& host, uint16_t port) {
  // The library's own choice, SO_REUSEPORT, would share a port that is in use.
  server.set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    fcntl(socket, F_SETFD, FD_CLOEXEC);
  });
  errno = 0;
  const int bound = port == 0                         ? server.bind_to_any_port(host)
                    : server.bind_to_port(host, port) ? port
                                                      : -1;
  if (bound >= 0) return bound;
  const bool is_from_bind = errno == EADDRINUSE || errno == EADDRNOTAVAIL || errno == EACCES;
  const char* cause = is_from_bind || IsNumericHost(host) ? std::strerror(errno) : "unknown host";
  Fail("cannot listen on {}: {}", HttpUrl(host, port), cause);
}

}  // namespace tally::pprof
