#include "tools/pprof/web/server.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"

namespace tally::pprof {
namespace {

std::string MachineName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return Lower(name.data());
}

HostAndPort CheckedAddress(std::string_view text) {
  text = Trim(text);
  auto [host, port] = Parse<int>(text) ? HostAndPort{"", text} : SplitHostAndPort(text);
  if ((!port.empty() && !Parse<uint16_t>(port)) || (!Contains(text, ":") && !host.empty())) {
    Fail("--http needs [HOST]:[PORT], such as --http=:8080, not '{}'", text);
  }
  return {host.empty() ? std::string(kLoopback) : host, port};
}

}  // namespace

PageServer::PageServer(std::string_view address) : PageServer(CheckedAddress(address)) {}

PageServer::PageServer(const HostAndPort& address)
    : host_(address.host), server_(host_, Parse<uint16_t>(address.port).value_or(0)) {}

std::string PageServer::Url() const { return server_.url() + "/"; }

// Another site can point a name of its own at this address, and would then read the page as its
// own. It cannot do that with a number. The port may be any, since tunnels change it.
bool PageServer::IsOwnName(std::string_view host_header) const {
  const std::string name = SplitHostAndPort(host_header).host;
  if (name == host_ || IsLoopback(name)) return true;
  return !IsLoopback(host_) && (IsNumericHost(name) || name == MachineName());
}

std::optional<HttpReply> PageServer::Refuse(const HttpRequest& request) const {
  if (!IsOwnName(request.Header("host").value_or(""))) {
    return HttpReply{403,
                     "pprof does not answer to this host name: use the address that it printed.\n"};
  }
  if (request.path != "/") return HttpReply{404, "The report is at /.\n"};
  if (request.method == "GET" || request.method == "HEAD") return std::nullopt;
  return HttpReply{
      .status = 405, .body = "The report can only be read.\n", .headers = {{"Allow", "GET, HEAD"}}};
}

void PageServer::Serve(const std::string& page) {
  const HttpReply reply = {.type = "text/html; charset=utf-8",
                           .headers = {{"Cache-Control", "no-store"}, {"X-Frame-Options", "DENY"}},
                           .lasting_body = page};
  server_.Start(
      {.refuse = [this](const HttpRequest& request) { return Refuse(request); },
       .answer = [&](const HttpRequest&) { return HttpReply(reply); },
       .time_to_receive = std::chrono::hours(1)});  // A large page, through a slow tunnel.
  while (true) pause();
}

}  // namespace tally::pprof
