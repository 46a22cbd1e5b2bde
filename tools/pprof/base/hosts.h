// Hosts and ports, as the two servers and the client need them. Only ListenOn looks names up.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tools/pprof/base/files.h"

namespace tally::pprof {

constexpr std::string_view kLoopback = "127.0.0.1";

struct HostAndPort {
  std::string host;       // In lower case, and without the brackets of IPv6.
  std::string_view port;  // Not yet checked.
};

// HOST, HOST:PORT, [IPV6] or [IPV6]:PORT. Either part may be empty.
HostAndPort SplitHostAndPort(std::string_view text);

bool IsNumericHost(const std::string& host);
// Whether `host` is "localhost" or a loopback address.
bool IsLoopback(const std::string& host);

// SCHEME://HOST:PORT
std::string HttpUrl(std::string_view host, int port, std::string_view scheme = "http");

// Takes the port, or a free one for 0. Fails if it cannot.
Descriptor ListenOn(const std::string& host, uint16_t port);
uint16_t PortOf(const Descriptor& listener);

}  // namespace tally::pprof
