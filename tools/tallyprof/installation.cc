#include "tools/tallyprof/installation.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>

#include "tools/pprof/cli/session.h"
#include "tools/pprof/profile/strings.h"
#include "tools/pprof/read/read.h"
#include "tools/tallyprof/command.h"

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

// Returns the wait status.
int Run(const std::vector<std::string>& words, const MemoryFile (&streams)[3]) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; number < 3; ++number) {
    posix_spawn_file_actions_addopen(&actions, number, streams[number].path().c_str(), O_RDWR, 0);
  }
  posix_spawnattr_t attributes;
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid;
  const int error = posix_spawn(&pid, words.front().c_str(), &actions, &attributes,
                                ArgumentVector(words).data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) pprof::Fail("cannot run {}: {}", words.front(), std::strerror(error));
  int status = 0;
  waitpid(pid, &status, 0);
  return status;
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

MemoryFile::MemoryFile(std::string_view content)
    : descriptor_(memfd_create("tallyprof", MFD_CLOEXEC), "make a file in memory") {
  if (!content.empty()) pprof::WriteFile(path(), content);
}

// /proc numbers processes as its own namespace does, which need not be ours.
std::string MemoryFile::path() const {
  return fmt::format("{}/fd/{}", fs::canonical("/proc/self").string(), descriptor_.get());
}

PprofOutput RunPprof(std::vector<std::string> arguments, std::string_view input) {
  arguments.insert(arguments.begin(), PprofPath());
  const MemoryFile streams[] = {MemoryFile(input), MemoryFile(), MemoryFile()};
  const int status = Run(arguments, streams);
  if (WIFSIGNALED(status)) pprof::Fail("pprof was ended by signal {}", WTERMSIG(status));
  PprofOutput output{pprof::ReadFile(streams[1].path()), ""};
  for (const std::string& line : pprof::Split(pprof::ReadFile(streams[2].path()), '\n')) {
    if (!line.starts_with("Using local file ")) output.warnings += line + '\n';
  }
  if (status != 0) pprof::Fail("{}", pprof::Trim(output.warnings));
  return output;
}

}  // namespace tally::launcher
