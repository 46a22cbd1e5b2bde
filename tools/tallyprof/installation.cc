#include "tools/tallyprof/installation.h"

#include "tools/pprof/base/error.h"

namespace tally::launcher {
namespace {

namespace fs = std::filesystem;

fs::path OwnFolder() {
  static const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  return folder;
}

}  // namespace

fs::path LibraryFolder() {
  // Where bindir is a symbolic link, ".." would lead elsewhere.
  if (std::error_code none; fs::equivalent(OwnFolder(), TALLY_BINDIR, none)) return TALLY_LIBDIR;
  return (OwnFolder() / fs::path(TALLY_LIBDIR).lexically_relative(TALLY_BINDIR)).lexically_normal();
}

bool HasLibrary(std::string_view soname) { return fs::exists(LibraryFolder() / soname); }

fs::path FindLibrary(std::string_view soname) {
  if (!HasLibrary(soname)) {
    pprof::Fail("{} is not installed in {}", soname, LibraryFolder().string());
  }
  return LibraryFolder() / soname;
}

fs::path PprofPath() { return OwnFolder() / "pprof"; }

}  // namespace tally::launcher
