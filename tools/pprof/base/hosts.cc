#include "tools/pprof/base/hosts.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <cerrno>
#include <cstring>
#include <memory>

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

std::string HttpUrl(std::string_view host, int port, std::string_view scheme) {
  return Contains(host, ":") ? fmt::format("{}://[{}]:{}", scheme, host, port)
                             : fmt::format("{}://{}:{}", scheme, host, port);
}

Descriptor ListenOn(const std::string& host, uint16_t port) {
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found) != 0) {
    Fail("cannot listen on {}: unknown host", HttpUrl(host, port));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  int error = 0;
  // A name may have addresses of a family that this machine lacks.
  for (; found != nullptr && error != EADDRINUSE; found = found->ai_next) {
    const int number = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    error = errno;
    if (number < 0) continue;
    Descriptor listener(number, "make a socket");
    const int on = 1, off = 0;
    setsockopt(number, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (found->ai_family == AF_INET6)
      setsockopt(number, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (bind(number, found->ai_addr, found->ai_addrlen) == 0 && listen(number, SOMAXCONN) == 0) {
      return listener;
    }
    error = errno;
  }
  Fail("cannot listen on {}: {}", HttpUrl(host, port), std::strerror(error));
}

uint16_t PortOf(const Descriptor& listener) {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

}  // namespace tally::pprof
