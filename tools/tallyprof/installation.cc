#include "tools/tallyprof/installation.h"

#include <sys/wait.h>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/process.h"
#include "tools/pprof/base/strings.h"

namespace tally::launcher {
namespace {

namespace fs = std::filesystem;

fs::path OwnFolder() {
  static const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  return folder;
}

fs::path LibraryFolder() {
  // Where bindir is a symbolic link, ".." would lead elsewhere.
  if (std::error_code none; fs::equivalent(OwnFolder(), TALLY_BINDIR, none)) return TALLY_LIBDIR;
  return (OwnFolder() / fs::path(TALLY_LIBDIR).lexically_relative(TALLY_BINDIR)).lexically_normal();
}

}  // namespace

bool HasLibrary(std::string_view soname) { return fs::exists(LibraryFolder() / soname); }

fs::path FindLibrary(std::string_view soname) {
  if (!HasLibrary(soname)) {
    pprof::Fail("{} is not installed in {}", soname, LibraryFolder().string());
  }
  return LibraryFolder() / soname;
}

fs::path PprofPath() { return OwnFolder() / "pprof"; }

PprofOutput RunPprof(std::vector<std::string> arguments, std::string_view input) {
  arguments.insert(arguments.begin(), PprofPath());
  auto [status, report, messages] = pprof::RunProgram(arguments, "tallyprof", input);
  if (WIFSIGNALED(status)) pprof::Fail("pprof was ended by signal {}", WTERMSIG(status));
  PprofOutput output{std::move(report), ""};
  for (const std::string& line : pprof::Split(messages, '\n')) {
    if (!line.starts_with("Using local file ")) output.warnings += line + '\n';
  }
  if (status != 0) pprof::Fail("{}", pprof::Trim(output.warnings));
  return output;
}

}  // namespace tally::launcher
