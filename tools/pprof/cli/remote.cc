#include "tools/pprof/cli/remote.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <unordered_map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/base/hosts.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/cli/http_client.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/read/read.h"

namespace tally::pprof {
namespace {

constexpr int64_t kDefaultTimeout = 60;
constexpr int64_t kLongestWait = 24 * 3600;
constexpr std::string_view kDirectory = "/pprof/";

std::string Token() {
  std::string token(Trim(Variable("PPROF_TOKEN")));
  if (token.find_first_of("\r\n") != token.npos) Fail("PPROF_TOKEN must be one line");
  return token;
}

class Server {
 public:
  Server(const Address& address, const Options& options)
      : address_(address),
        timeout_(options.timeout.value_or(0) > 0 ? *options.timeout : kDefaultTimeout) {}

  std::string Url(const std::string& path) const {
    return HttpUrl(address_.host, address_.port, address_.scheme) + path;
  }

  // A POST if there is a body. Nothing if the server does not have the path. It may take
  // `seconds` more than the time-out.
  std::optional<std::string> Request(const std::string& path, int64_t seconds = 0,
                                     std::string body = "") const {
    const int64_t allowed = std::min(seconds + timeout_, kLongestWait);
    HttpAnswer answer = Ask({.url = Url(path),
                             .host = address_.host,
                             .body = std::move(body),
                             .token = Token(),
                             .seconds_to_connect = std::min(timeout_, allowed),
                             .seconds_expected = seconds > 0 ? seconds : allowed,
                             .seconds_allowed = allowed});
    if (answer.status == 200) return std::move(answer.body);
    if (answer.status == 404) return std::nullopt;
    if (!answer.redirect.empty()) {
      Fail("{}: the server answered {}, and the redirect to {} is not followed with PPROF_TOKEN",
           Url(path), answer.status, answer.redirect);
    }
    std::string_view text = answer.body;
    Fail("{}: the server answered {} {}", Url(path), answer.status, TakeLine(text).substr(0, 200));
  }

 private:
  const Address& address_;
  const int64_t timeout_;
};

struct Target {
  std::string folder;  // Ends in /pprof/.
  std::string kind;
  std::string query;
  int64_t seconds = 0;
};

Target TargetOf(const Address& address, const Options& options) {
  std::string_view query = address.path;
  std::string_view path = TakeUntil(query, '?');
  while (path.ends_with('/')) path.remove_suffix(1);
  if (path.ends_with("/pprof")) path.remove_suffix(kDirectory.size() - 1);
  const size_t at = std::min(path.rfind(kDirectory), path.size());
  Target target{fmt::format("{}{}", path.substr(0, at), kDirectory),
                std::string(path.substr(std::min(at + kDirectory.size(), path.size()))),
                std::string(query)};
  if (target.kind.empty()) {
    const std::string& value = options.report.sample_index;
    target.kind = value.starts_with("inuse_") || value.starts_with("alloc_") ? "heap" : "profile";
  }
  for (const std::string& parameter : Split(query, '&')) {
    if (std::string_view text = parameter; Consume(text, "seconds="))
      target.seconds = Parse<int>(text).value_or(0);
  }
  if (target.seconds <= 0 && (target.kind.ends_with("profile") || target.kind == "wall")) {
    target.seconds = options.seconds;
    target.query += fmt::format("{}seconds={}", query.empty() ? "" : "&", target.seconds);
  }
  return target;
}

// Names that the server does not know stay addresses. Nothing is named if it has no symbols.
void AskForNames(const Server& server, const Target& target, Profile& profile) {
  std::string question;
  for (const Location& location : profile.locations) {
    if (location.lines.empty())
      question += fmt::format("{}{:#x}", question.empty() ? "" : "+", location.address);
  }
  if (question.empty()) return;
  const std::string path = target.folder + "symbol";
  const std::string status = server.Request(path).value_or("");
  std::string_view count = status;
  if (!Consume(count, "num_symbols:") || Parse<int64_t>(TakeWord(count)).value_or(0) == 0) return;

  const std::string answer = server.Request(path, 0, std::move(question)).value_or("");
  std::unordered_map<std::string_view, Index> by_name;
  std::unordered_map<uint64_t, Index> by_address;
  for (std::string_view rest = answer; !rest.empty();) {
    std::string_view line = TakeLine(rest);
    const auto address = ParseHex(TakeWord(line));
    if (line = Trim(line); !address || line.empty()) continue;
    const auto [entry, is_new] = by_name.try_emplace(line, profile.functions.size());
    if (is_new) profile.AddFunction(FunctionNamed(line));
    by_address[*address] = entry->second;
  }
  for (Location& location : profile.locations) {
    if (!location.lines.empty()) continue;
    const auto [entry, is_new] = by_address.try_emplace(location.address, profile.functions.size());
    if (is_new) profile.AddFunction(FunctionAt(location.address));
    location.lines = {{entry->second}};
  }
}

// A download that cannot be kept is still reported on.
void Keep(std::string_view bytes, std::string_view program, const Address& address,
          const Target& target) {
  const char* configured = std::getenv("PPROF_TMPDIR");
  const char* home = std::getenv("HOME");
  const std::string folder =
      configured != nullptr ? configured : fmt::format("{}/pprof", home != nullptr ? home : ".");
  mkdir(folder.c_str(), 0700);
  const std::string path =
      fmt::format("{}/{}.{}.{}{}", folder, program.empty() ? "profile" : BaseName(program),
                  std::time(nullptr), address.host,
                  target.kind == "profile" ? "" : fmt::format(".pprof.{}", BaseName(target.kind)));
  try {
    WriteFile(path, bytes);
    fmt::print(stderr, "Wrote profile to {}\n", Printable(path));
  } catch (const Error& error) {
    Warn("{}", error.what());
  }
}

}  // namespace

std::optional<Address> ParseAddress(const std::string& argument) {
  if (access(argument.c_str(), F_OK) == 0) return std::nullopt;
  std::string_view rest = argument;
  const std::string scheme = Lower(rest).starts_with("https://") ? "https" : "http";
  const bool is_url = Lower(rest).starts_with(scheme + "://");
  if (is_url) rest.remove_prefix(rest.find("//") + 2);
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?"));
  const std::string path(rest.substr(authority.size()));
  const auto [host, port] = SplitHostAndPort(authority);
  const int usual_port = scheme == "https" ? 443 : 80;
  const int number = is_url && port.empty() ? usual_port : Parse<uint16_t>(port).value_or(0);
  const bool is_host = std::all_of(host.begin(), host.end(), [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || c == ':';
  });
  if (is_host && number != 0)
    return Address{scheme, host.empty() ? "localhost" : host, number, path};
  if (is_url) Fail("{}: expected {}://HOST[:PORT][/PATH]", argument, scheme);
  return std::nullopt;
}

Profile FetchProfile(const Address& address, const Options& options, bool asks_for_names) {
  const Server server(address, options);
  const Target target = TargetOf(address, options);
  const std::string path =
      target.folder + target.kind + (target.query.empty() ? "" : "?") + target.query;
  fmt::print(stderr, "Fetching {}\n", Printable(server.Url(path)));
  std::optional<std::string> bytes = server.Request(path, target.seconds);
  // Go's pprof takes any path for that of the profile itself.
  if (!bytes && !address.path.empty() && !Contains(address.path, kDirectory))
    bytes = server.Request(address.path);
  if (!bytes) Fail("{}: the server answered 404: it has no such profile", server.Url(path));

  Profile profile = ReadProfile(*bytes, server.Url(path));
  if (profile.mappings.empty() && asks_for_names) {
    const std::string command = server.Request(target.folder + "cmdline").value_or("");
    profile.mappings.push_back(
        {.file = command.substr(0, command.find_first_of("\0\n", 0, 2)), .build_id = ""});
  }
  Keep(*bytes, profile.Program(), address, target);
  if (asks_for_names) AskForNames(server, target, profile);
  return profile;
}

}  // namespace tally::pprof
