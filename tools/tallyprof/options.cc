#include "tools/tallyprof/options.h"

#include <getopt.h>

#include <algorithm>
#include <cstdlib>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/base/hosts.h"
#include "tools/pprof/base/strings.h"

namespace tally::launcher {
namespace {

using pprof::Fail;

constexpr std::string_view kUsage = R"(Usage: tallyprof [OPTIONS] [--] COMMAND...
       tallyprof -p PID [--seconds=N] [--wall] [-o FILE]

Runs a program under a profiler, or attaches to one that is running, and prints the top of the
report on standard error.

  --cpu                 CPU time, and calls in instrumented code (the default)
  --wall                waiting time as well
  --contention          waits for locks, and who held them
  --timeline            when things happened: the slowest calls, samples and waits for locks
  --heap                memory, by where it was allocated
  --leaks               memory that is unreachable at exit
  -o, --output=FILE     where the profile goes (NAME.prof, NAME.heap or NAME.leaks)
  -p, --pid=PID         attach to this process, until Ctrl-C or until it ends
  --seconds=N           with -p, stop after so long
  --listen=[HOST:]PORT  serve profiles over HTTP while the program runs; port 0 is any free one
  --token_file=FILE     the bearer token that clients must send (or set TALLYPROF_TOKEN);
                        needed for any host but loopback
  -h, --help            this text
  --version             the version

The exit status is the program's; 125 if tallyprof fails, 126 or 127 if the program cannot be run.
)";

constexpr size_t kLongestToken = 4096;
constexpr double kMostSeconds = 1e9;

constexpr option kOptions[] = {
    {"cpu", no_argument, nullptr, static_cast<int>(Mode::kCpu)},
    {"c", no_argument, nullptr, static_cast<int>(Mode::kCpu)},  // It stays short for --cpu.
    {"wall", no_argument, nullptr, static_cast<int>(Mode::kWall)},
    {"contention", no_argument, nullptr, static_cast<int>(Mode::kContention)},
    {"timeline", no_argument, nullptr, 'T'},
    {"heap", no_argument, nullptr, static_cast<int>(Mode::kHeap)},
    {"leaks", no_argument, nullptr, static_cast<int>(Mode::kLeaks)},
    {"output", required_argument, nullptr, 'o'},
    {"pid", required_argument, nullptr, 'p'},
    {"seconds", required_argument, nullptr, 's'},
    {"listen", required_argument, nullptr, 'l'},
    {"token_file", required_argument, nullptr, 't'},
    {"token-file", required_argument, nullptr, 't'},
    {"help", no_argument, nullptr, 'h'},
    {"version", no_argument, nullptr, 'v'},
    {},
};

Listen ParseAddress(std::string_view given) {
  const std::string_view text = pprof::Trim(given);
  const auto [host, port] =
      pprof::Contains(text, ":") ? pprof::SplitHostAndPort(text) : pprof::HostAndPort{"", text};
  const auto number = pprof::Parse<uint16_t>(port);
  if (!number) {
    Fail("--listen={} is not PORT, HOST:PORT or [IPV6]:PORT, with a port up to 65535", given);
  }
  return {host.empty() || host == "localhost" ? std::string(pprof::kLoopback) : host, *number, ""};
}

std::string ReadToken(const char* file) {
  const std::string text =
      file != nullptr ? pprof::ReadFile(file) : std::string(pprof::Variable(kTokenVariable));
  std::string_view token = text;
  pprof::Consume(token, pprof::kByteOrderMark);
  token = pprof::Trim(token);
  if (file != nullptr && token.empty()) Fail("{} holds no token", file);
  if (token.size() > kLongestToken ||
      !std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~' && c != '%'; })) {
    Fail("the token in {} must be one word of up to {} ASCII characters, without %",
         file != nullptr ? file : kTokenVariable, kLongestToken);
  }
  return std::string(token);
}

void CheckListen(Options& options, const char* token_file) {
  Listen& listen = *options.listen;
  listen.token = ReadToken(token_file);
  if (listen.token.empty() && !pprof::IsLoopback(listen.host)) {
    Fail("{} is not loopback, so clients must send a token: give --token_file=FILE or set {}",
         listen.host, kTokenVariable);
  }
  if (options.mode == Mode::kLeaks) Fail("--leaks cannot be used with --listen");
  if (options.mode != Mode::kHeap && !options.output.empty()) {
    Fail("-o cannot be used with --listen, whose clients get the profiles");
  }
}

void CheckAttaching(const Options& options, const char* token_file) {
  if (!options.command.empty()) Fail("give either -p or a command, not both");
  if (options.listen || token_file != nullptr) Fail("--listen cannot be used with -p");
  if (options.timeline) Fail("--timeline needs a library from the start, so it cannot go with -p");
  if (options.mode > Mode::kWall) {
    Fail("with -p there is only CPU and wall time: locks and memory need a library from the start");
  }
}

std::string DefaultOutput(const Options& options) {
  return fmt::format("{}.{}", pprof::BaseName(options.command.front()),
                     options.mode == Mode::kHeap    ? "heap"
                     : options.mode == Mode::kLeaks ? "leaks"
                                                    : "prof");
}

}  // namespace

Options ParseCommandLine(int count, char** arguments) {
  Options options;
  const char* token_file = nullptr;
  while (true) {
    const char* word = arguments[optind];
    const int code = getopt_long_only(count, arguments, "+:o:p:h", kOptions, nullptr);
    if (code == -1) break;
    switch (code) {
      case 'o':
        options.output = optarg;
        if (options.output.empty()) Fail("-o needs a file name");
        break;
      case 'p':
        options.process = pprof::Parse<pid_t>(pprof::Trim(optarg));
        if (!(options.process > 0)) Fail("-p needs the id of one process, not '{}'", optarg);
        break;
      case 's':
        options.seconds = pprof::Parse<double>(pprof::Trim(optarg));
        if (!(options.seconds > 0 && options.seconds <= kMostSeconds)) {
          Fail("--seconds needs a number above 0, not '{}'", optarg);
        }
        break;
      case 'T':
        options.timeline = true;
        break;
      case 'l':
        options.listen = ParseAddress(optarg);
        break;
      case 't':
        token_file = optarg;
        break;
      case 'h':
      case 'v':
        fmt::print("{}", code == 'h' ? kUsage : "tallyprof " PACKAGE_VERSION "\n");
        std::exit(0);
      case ':':
        Fail("{} needs a value", word);
      case '?':
        Fail("{} is not an option: `tallyprof --help` lists them", word);
      default:
        if (options.mode != Mode::kDefault && options.mode != static_cast<Mode>(code)) {
          Fail("choose only one of --cpu, --wall, --contention, --heap and --leaks");
        }
        options.mode = static_cast<Mode>(code);
    }
  }
  options.command.assign(arguments + optind, arguments + count);
  if (options.process) return CheckAttaching(options, token_file), options;
  if (options.seconds) Fail("--seconds needs -p");
  if (options.timeline && options.mode >= Mode::kHeap) {
    Fail("--timeline cannot be used with --heap or --leaks; a heap profile has its own chart");
  }
  if (options.command.empty()) Fail("no command was given: `tallyprof --help` shows the usage");
  if (options.listen) CheckListen(options, token_file);
  if (!options.listen && token_file != nullptr) Fail("--token_file needs --listen");
  if (options.output.empty() && (!options.listen || options.mode == Mode::kHeap)) {
    options.output = DefaultOutput(options);
  }
  return options;
}

}  // namespace tally::launcher
