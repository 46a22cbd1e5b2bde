#include <cstdlib>
#include <thread>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/tallyprof/attach/attach.h"
#include "tools/tallyprof/command.h"
#include "tools/tallyprof/endpoint.h"
#include "tools/tallyprof/installation.h"
#include "tools/tallyprof/results.h"

namespace tally::launcher {
namespace {

constexpr int kOwnFailure = 125;

constexpr std::string_view kProfiler = "libprofiler.so.0";
constexpr std::string_view kAllocator = "libtcmalloc.so.4";
constexpr std::string_view kBoth = "libtcmalloc_and_profiler.so.4";

std::string_view LibraryFor(const Options& options) {
  if (!options.listen) {
    return options.mode == Mode::kHeap || options.mode == Mode::kLeaks ? kAllocator : kProfiler;
  }
  if (options.mode == Mode::kHeap) return kBoth;
  return options.mode != Mode::kCpu && HasLibrary(kBoth) ? kBoth : kProfiler;
}

void Prepend(Variables& variables, const char* name, const std::string& entry) {
  const std::string_view rest = pprof::Variable(name);
  variables[name] = rest.empty() ? entry : fmt::format("{}:{}", entry, rest);
}

void Preload(Variables& variables, const std::filesystem::path& library) {
  if (library.string().find_first_of(":;") != std::string::npos) {
    pprof::Fail("the loader cannot preload {}, whose path has a : or ;", library.string());
  }
  // The loader splits LD_PRELOAD at spaces too, but not its search path.
  const bool has_space = pprof::Contains(library.string(), " ");
  if (has_space) Prepend(variables, "LD_LIBRARY_PATH", library.parent_path());
  Prepend(variables, "LD_PRELOAD", has_space ? library.filename() : library);
  // The libraries ask for this too, but default options of the program's own would hide theirs.
  Prepend(variables, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

Variables VariablesFor(const Options& options) {
  Variables variables;
  for (const char* name : {"CPUPROFILE", "CPUPROFILE_USE_PID", "CPUPROFILE_FOLDER", "HEAPPROFILE",
                           "HEAPPROFILE_USE_PID", "HEAPPROFILE_FOLDER", "HEAPCHECK",
                           channel::kVariable, kTokenVariable}) {
    variables[name] = std::nullopt;
  }
  const std::string_view library = LibraryFor(options);
  Preload(variables, FindLibrary(library));
  if (options.timeline) variables["CPUPROFILE_TIMELINE"] = "1";
  if (options.mode == Mode::kWall) variables["CPUPROFILE_WALL"] = "1";
  const bool serves_locks = options.listen && options.mode != Mode::kCpu &&
                            std::getenv("CPUPROFILE_CONTENTION") == nullptr;
  if (options.mode == Mode::kContention || serves_locks) variables["CPUPROFILE_CONTENTION"] = "1";
  if (library == kBoth && std::getenv("TCMALLOC_SAMPLE_PARAMETER") == nullptr) {
    variables["TCMALLOC_SAMPLE_PARAMETER"] = "524288";
  }
  return variables;
}

// Returns the command's wait status.
int RunAndServe(const Options& options, Variables variables) {
  // Static, since their threads run until the launcher's _exit.
  static Processes processes;
  static Endpoint endpoint(processes);
  static pprof::HttpServer server(options.listen->host, options.listen->port);
  variables[channel::kVariable] = processes.Invitation();
  const pid_t command = StartCommand(options.command, variables);
  try {
    std::thread([] { processes.Serve(); }).detach();
    server.Start(endpoint.Service(options.listen->token));
    fmt::print(stderr, "tallyprof: serving profiles at {}\n", server.url());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tallyprof: %s\n", error.what());
  }
  const int status = WaitForCommand(command);
  server.Drain();
  return status;
}

void AttachAndReport(Options options) {
  const Target target(*options.process);
  if (options.output.empty()) options.output = target.ProgramName() + ".prof";
  options.command = {target.PathOf("exe")};
  const Results results(options);
  results.Store(Attach(target, options));
}

}  // namespace
}  // namespace tally::launcher

int main(int argc, char** argv) {
  using namespace tally::launcher;
  std::optional<int> status;
  try {
    const Options options = ParseCommandLine(argc, argv);
    if (options.process) return AttachAndReport(options), 0;
    Variables variables = VariablesFor(options);
    std::optional<Results> results;
    if (!options.output.empty()) results.emplace(options).AddVariables(variables);
    status = options.listen ? RunAndServe(options, variables)
                            : WaitForCommand(StartCommand(options.command, variables));
    if (results) results->Report(*status);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tallyprof: %s\n", error.what());
  }
  if (status) EndLike(*status);
  return kOwnFailure;
}
