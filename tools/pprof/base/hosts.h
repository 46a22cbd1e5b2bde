// Hosts and ports, as the two servers and the client need them. Only Bind looks names up.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace httplib {
class Server;
}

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

// http://HOST:PORT
std::string HttpUrl(std::string_view host, int port);

// Takes the port, or a free one for 0, and returns its number. Fails if it cannot.
uint16_t Bind(httplib::Server& server, const std::string& host, uint16_t port);

}  // namespace tally::pprof
