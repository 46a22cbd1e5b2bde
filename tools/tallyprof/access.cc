#include "tools/tallyprof/access.h"

#include "tools/pprof/base/hosts.h"
#include "tools/pprof/base/strings.h"

namespace tally::launcher {
namespace {

// Takes the same time wherever the first difference is.
bool IsSameSecret(std::string_view given, std::string_view secret) {
  size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i) difference |= given[i] ^ secret[i % secret.size()];
  return difference == 0;
}

}  // namespace

std::optional<pprof::HttpReply> CheckAccess(const pprof::HttpRequest& request,
                                            std::string_view token) {
  using pprof::HttpReply;
  if (!token.empty()) {
    const std::string header = request.Header("authorization").value_or("");
    std::string_view rest = header;
    if (pprof::Lower(pprof::TakeWord(rest)) != "bearer" ||
        !IsSameSecret(pprof::Trim(rest), token)) {
      return HttpReply{.status = 401,
                       .body = "send the token, as `Authorization: Bearer TOKEN`\n",
                       .headers = {{"WWW-Authenticate", "Bearer"}}};
    }
  } else if (const auto host = request.Header("host");
             host && !pprof::IsLoopback(pprof::SplitHostAndPort(*host).host)) {
    // A web page could otherwise read the answers, by pointing a name of its own at loopback.
    return HttpReply{403, "without a token, only requests for localhost are answered\n"};
  }
  if (request.method != "GET" && request.method != "HEAD" && request.method != "POST") {
    return HttpReply{405, "only GET, HEAD and POST are answered\n"};
  }
  return std::nullopt;
}

}  // namespace tally::launcher
