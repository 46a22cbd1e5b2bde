#include "tools/tallyprof/endpoint.h"

#include <re2/re2.h>

#include <algorithm>
#include <future>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/read/heap_counts.h"
#include "tools/pprof/read/maps.h"
#include "tools/pprof/read/read.h"
#include "tools/tallyprof/access.h"
#include "tools/tallyprof/reports.h"

namespace tally::launcher {
namespace {

using channel::Request;

constexpr double kDefaultSeconds = 30;
constexpr double kMaxSeconds = 300;
constexpr std::string_view kBinary = "application/octet-stream";

constexpr std::string_view kPaths = R"(tallyprof

Symbolized profile.proto, summed over all processes:
  /debug/pprof/profile?seconds=N
  /debug/pprof/heap
  /debug/pprof/inuse
  /debug/pprof/mutex

gperftools' formats, for the process that has used most CPU time:
  /pprof/profile?seconds=N
  /pprof/heap
  /pprof/growth
  /pprof/contention
  /pprof/cmdline
  /pprof/symbol

Put /PID before a path to choose one process:
)";

double SecondsOf(const HttpRequest& request) {
  const auto given = request.parameters.find("seconds");
  if (given == request.parameters.end()) return kDefaultSeconds;
  const double seconds = pprof::Parse<double>(pprof::Trim(given->second)).value_or(0);
  if (seconds > 0 && seconds <= kMaxSeconds) return seconds;
  throw Refusal(400, fmt::format("seconds must be a number above 0, and {} at most", kMaxSeconds));
}

// Asks all at once. A process that has ended meanwhile is left out.
std::vector<std::string> AskEach(const ProcessList& processes,
                                 const std::function<std::string(Process&)>& ask) {
  std::vector<std::future<std::string>> pending;
  pending.reserve(processes.size());
  for (const auto& process : processes) {
    pending.push_back(std::async(std::launch::async, ask, std::ref(*process)));
  }
  std::vector<std::string> answers;
  for (auto& future : pending) {
    if (std::string answer = future.get(); !answer.empty()) answers.push_back(std::move(answer));
  }
  if (answers.empty()) throw Refusal(503, "the process ended before it could answer");
  return answers;
}

std::vector<std::string> Fetch(const ProcessList& processes, Request request) {
  return AskEach(processes, [=](Process& process) { return process.Fetch(request); });
}

Request RequestFor(const std::string& kind, bool is_proto, const HttpRequest& request) {
  if (kind != "mutex" && kind != "contention")
    return kind == "growth" ? Request::kGrowth : Request::kHeap;
  if (request.parameters.contains("seconds")) {
    throw Refusal(400, "waits are counted from the start: fetch them twice, and use pprof --base");
  }
  return is_proto ? Request::kContentionProto : Request::kContentionText;
}

}  // namespace

pprof::HttpService Endpoint::Service(const std::string& token) {
  return {.refuse = [token](const HttpRequest& request) { return CheckAccess(request, token); },
          .answer = [this](const HttpRequest& request) { return Answer(request); }};
}

HttpReply Endpoint::Answer(const HttpRequest& request) try {
  return Route(request);
} catch (const Refusal& refusal) {
  return {refusal.status, fmt::format("{}\n", refusal.what())};
}

HttpReply Endpoint::Route(const HttpRequest& request) {
  static const RE2 kIndex(R"((/+debug)?(/+pprof)?/*)");
  static const RE2 kPath(
      R"((?:/+(\d{1,9}))?(/+debug)?/+pprof/(profile|heap|allocs|inuse|growth|mutex|contention|cmdline|symbol))");
  if (RE2::FullMatch(request.path, kIndex)) return {.body = Index()};
  std::string pid, debug, kind;
  if (!RE2::FullMatch(request.path, kPath, &pid, &debug, &kind)) {
    return {404, "there is no such path: / lists them\n"};
  }
  const bool is_post = request.method == "POST";
  if (is_post && kind != "symbol") return {405, "only symbol takes a POST\n"};
  if (request.method == "HEAD") return {};
  const bool is_proto = !debug.empty() && kind != "cmdline" && kind != "symbol";
  const ProcessList chosen = Choose(pprof::Parse<pid_t>(pid), !is_proto);

  if (kind == "cmdline") return {.body = chosen.front()->CommandLine()};
  if (kind == "symbol") {
    // As with Go's servers, the number says only that there are symbols.
    if (!is_post) return {.body = "num_symbols: 1\n"};
    return {.body = NameAddresses(*chosen.front(), request.body)};
  }
  std::vector<std::string> profiles =
      kind == "profile"
          ? Profile(chosen, is_proto ? Request::kStartProto : Request::kStartLegacy, request)
          : Fetch(chosen, RequestFor(kind, is_proto, request));
  if (is_proto) return {.body = ToProto(profiles, kind == "inuse"), .type = kBinary};
  return {.body = std::move(profiles.front()),
          .type = kind == "profile" ? kBinary : pprof::kPlainText};
}

std::string Endpoint::Index() {
  std::string text(kPaths);
  for (const auto& process : processes_.List()) {
    const std::string command = pprof::Join(pprof::Split(process->CommandLine(), '\0'), " ");
    text += fmt::format("  /{}  {}\n", process->pid(), pprof::Printable(command));
  }
  return text;
}

// Of a start-up script and its server, or a master and its workers, the busiest is the one meant.
ProcessList Endpoint::Choose(std::optional<pid_t> pid, bool only_one) {
  ProcessList chosen = processes_.List();
  if (pid) std::erase_if(chosen, [&](const auto& process) { return process->pid() != *pid; });
  if (chosen.empty()) throw Refusal(404, "the program has no such process: / lists them");
  if (only_one) return {*std::ranges::max_element(chosen, {}, &Process::CpuSeconds)};
  return chosen;
}

std::vector<std::string> Endpoint::Profile(const ProcessList& chosen, Request start,
                                           const HttpRequest& request) {
  const std::chrono::duration<double> duration(SecondsOf(request));
  const std::unique_lock lock(profiling_, std::try_to_lock);
  if (!lock) throw Refusal(409, "a CPU profile is being taken already: ask again when it is done");
  return AskEach(
      chosen, [&](Process& process) { return process.Profile(start, duration, request.socket); });
}

std::string Endpoint::NameAddresses(Process& process, const std::string& body) {
  std::vector<std::string_view> addresses;
  std::string lines;
  for (std::string_view rest = pprof::Trim(body); !rest.empty();) {
    addresses.push_back(pprof::Trim(pprof::TakeUntil(rest, '+')));
    const auto address = pprof::ParseHex(addresses.back());
    if (!address) throw Refusal(400, "the body must be addresses, as in 0x4010a0+0x4010c8");
    lines += fmt::format("{:#x}\n", *address);
  }
  const std::string mappings = process.Fetch(Request::kMappings);
  const auto program = pprof::ParseMapping(mappings.substr(0, mappings.find('\n')));
  if (!program) throw Refusal(503, "the process ended before it could answer");

  const std::lock_guard guard(symbolizing_);
  const std::string names = NamesOfAddresses(mappings + lines, program->file);
  std::string text;
  std::string_view rest = names;
  for (const std::string_view address : addresses) {
    const std::string_view name = pprof::TakeLine(rest);
    if (name != "??") text += fmt::format("{}\t{}\n", address, name);
  }
  return text;
}

std::string Endpoint::ToProto(const std::vector<std::string>& profiles, bool only_in_use) {
  const std::lock_guard guard(symbolizing_);
  std::vector<pprof::Profile> parsed;
  parsed.reserve(profiles.size());
  for (const std::string& bytes : profiles) {
    parsed.push_back(pprof::ReadProfile(bytes, "a profile"));
    if (only_in_use) pprof::KeepOnlyInUse(parsed.back());
  }
  return ProtoOfSum(std::move(parsed));
}

}  // namespace tally::launcher
