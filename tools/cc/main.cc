// tallyprof-cc COMPILER ARGUMENT...: runs the compiler so that the program counts its calls.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "tools/cc/compiler.h"
#include "tools/cc/invocation.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/process.h"
#include "tools/pprof/base/strings.h"
#include "tools/tallyprof/installation.h"

namespace tally::cc {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::string_view kUsage = R"(usage: tallyprof-cc COMPILER [ARGUMENT...]

Runs GCC or Clang so that the program counts every call, with its caller and line, at nearly the
plain build's speed. It adds the compiler's plugin, -g and libprofiler.

  CC='tallyprof-cc gcc' CXX='tallyprof-cc g++' ./configure && make
  CPUPROFILE=prof ./program && pprof --text ./program prof

  --help      show this text
  --version   show the version
)";

void Append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

void SayOnce(const std::string& message) {
  if (IsFirstToSay(message)) pprof::PrintWarning("tallyprof-cc: " + message);
}

bool IsLauncher(std::string_view command) {
  const std::string_view name = pprof::BaseName(command);
  return name == "ccache" || name == "sccache" || name == "distcc" || name == "icecc";
}

Words CountingFlags(const Compiler& compiler, const Invocation& asked) {
  if (asked.has_hooks && asked.compiles) return {};
  const std::string plugin = launcher::LibraryFolder() / "tallyprof" / compiler.plugin;
  if (!fs::exists(plugin) || asked.has_old_passes) {
    if (!asked.compiles) return {};
    SayOnce(
        fmt::format("there is no plugin for {}, so calls are counted by the slower hooks; for GCC "
                    "10 or Clang 14 "
                    "and later, install {} and build tallyprof again",
                    compiler.name, compiler.package));
    return {"-finstrument-functions"};
  }
  if (!compiler.is_clang) return {"-fplugin=" + plugin};
  if (!asked.compiles) return {};
  // With -load, ccache notices when the plugin has changed.
  return {"-finstrument-function-entry-bare",
          "-fpass-plugin=" + plugin,
          "-Xclang",
          "-load",
          "-Xclang",
          plugin};
}

// By its whole path, since a further folder could change which other libraries are found. A cross
// compiler must find its own.
Words LibraryFlags(const Compiler& compiler, const Invocation& asked) {
  const fs::path folder = launcher::LibraryFolder();
  Words for_linker = {"--push-state", "--no-as-needed"};
  Words flags;
  const bool is_archive = asked.is_static || !launcher::HasLibrary("libprofiler.so");
  if (compiler.cpu != TALLY_CPU) {
    for_linker.push_back("-lprofiler");
  } else if (is_archive) {
    flags = {"-L" + folder.string()};
    for_linker.push_back(launcher::FindLibrary("libprofiler.a"));
  } else {
    Append(for_linker, {"-Bdynamic", folder / "libprofiler.so", "-rpath", folder});
  }
  for_linker.push_back("--pop-state");
  for (const std::string& word : for_linker) Append(flags, {"-Xlinker", word});
  if (is_archive) Append(flags, pprof::Split(TALLY_SYSTEM_LIBS, ' '));
  return flags;
}

// A build's probes are left as they are, unless they link a library, which may be instrumented.
Words Extend(const Words& command, const Words& arguments) {
  const Invocation asked(arguments);
  Words words = command;
  const bool has_work =
      asked.is_probe ? asked.links && asked.names_library : asked.reads_source || asked.links;
  Words question = command;
  Append(question, asked.target_options);
  const Compiler compiler = has_work ? Compiler::Identify(question) : Compiler();
  if (!compiler.name.empty() && compiler.cpu.empty() && !asked.is_probe) {
    SayOnce("calls are not counted, since the target is not Linux on x86-64 or aarch64");
  }
  if (compiler.cpu.empty()) {
    Append(words, arguments);
    return words;
  }
  if (!asked.is_probe) Append(words, CountingFlags(compiler, asked));
  if (!asked.is_probe && asked.reads_source) {
    if (asked.compiles && !asked.chooses_debug_data) words.push_back("-g");
    if (!asked.is_preprocessed)
      Append(words, {"-idirafter", launcher::LibraryFolder() / "tallyprof/include"});
  }
  const auto options_end = std::find(arguments.begin(), arguments.end(), "--");
  words.insert(words.end(), arguments.begin(), options_end);
  // A function with hooks would not see a caller that the linker has inlined from a plugin's
  // object.
  if (asked.has_hooks && asked.compiles && !asked.links) words.push_back("-fno-lto");
  if (asked.links && !asked.links_in_part) Append(words, LibraryFlags(compiler, asked));
  words.insert(words.end(), options_end, arguments.end());
  return words;
}

int Run(const Words& given) {
  if (!given.empty() && (given[0] == "--help" || given[0] == "--version")) {
    fmt::print("{}", given[0] == "--help" ? kUsage : "tallyprof-cc " PACKAGE_VERSION "\n");
    return 0;
  }
  if (given.empty() || given[0].starts_with('-')) {
    pprof::Fail("the compiler comes first, as in CC='tallyprof-cc gcc'; see tallyprof-cc --help");
  }
  // As when it is both the compiler and its launcher.
  if (pprof::BaseName(given[0]) == "tallyprof-cc") return Run({given.begin() + 1, given.end()});
  auto end = given.begin() + 1;
  while (end != given.end() && IsLauncher(end[-1]) && !end->starts_with('-')) ++end;
  const Words words = Extend({given.begin(), end}, {end, given.end()});
  execvp(words[0].c_str(), pprof::ArgumentVector(words).data());
  pprof::Fail("cannot run {}: {}", words[0], std::strerror(errno));
}

}  // namespace
}  // namespace tally::cc

int main(int count, char** words) {
  try {
    return tally::cc::Run({words + 1, words + count});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tallyprof-cc: %s\n", error.what());
    return 1;
  }
}
