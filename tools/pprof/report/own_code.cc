#include "tools/pprof/report/own_code.h"

#include <algorithm>
#include <filesystem>

#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/names.h"

namespace tally::pprof {
namespace {

namespace fs = std::filesystem;

// Anywhere in a path, so that they are found in a sysroot and in a compiler's own prefix too.
constexpr std::string_view kSystemSources[] = {"/usr/include/",       "/usr/local/include/",
                                               "/include/c++/",       "/lib/gcc/",
                                               "/lib64/gcc/",         "/lib/gcc-cross/",
                                               "/lib/clang/",         "/lib64/clang/",
                                               "/libstdc++-v3/",      "/libgcc/",
                                               "/sysdeps/",           "/include/tallyprof/",
                                               "/include/gperftools/"};
constexpr std::string_view kSystemLibraryFolders[] = {
    "/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/local/lib/", "/usr/local/lib64/"};
// Wherever they are.
constexpr std::string_view kSystemLibraries[] = {
    "libc.so",     "libm.so", "libpthread.so", "ld-linux",    "libstdc++.",
    "libgcc_s.so", "libc++.", "libc++abi.",    "libprofiler", "libtcmalloc"};
constexpr std::string_view kSystemNames[] = {"std::", "__gnu_cxx::", "__cxxabiv1::"};

std::string Normal(std::string_view path) { return fs::path(path).lexically_normal(); }

bool StartsWithAny(std::string_view text, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

bool IsSystemSource(std::string_view path) {
  return std::ranges::any_of(kSystemSources, [&](auto part) { return Contains(path, part); });
}

bool IsSystemLibrary(std::string_view path) {
  return path.starts_with('[') || StartsWithAny(path, kSystemLibraryFolders) ||
         StartsWithAny(BaseName(path), kSystemLibraries);
}

// Each as a run of whole parts of a path: /a/b/. One that is relative may stand anywhere.
std::vector<std::string> NamedFolders(const ReportOptions& options) {
  std::vector<std::string> folders;
  for (const std::string& given : Split(options.own_path, ':')) {
    folders.push_back(Normal("/" + given + "/"));
    std::error_code missing;
    const fs::path real = fs::canonical(given, missing);
    if (missing) continue;
    if (given.starts_with('.')) folders.pop_back();
    folders.push_back(Normal((real / "").native()));
  }
  return folders;
}

}  // namespace

OwnCode::OwnCode(const Profile& profile, const ReportOptions& options)
    : profile_(profile),
      has_sources_(profile.mappings.size()),
      is_counted_(profile.functions.size()) {
  const std::vector<std::string> folders = NamedFolders(options);
  const auto is_named = [&](const std::string& path) {
    return std::ranges::any_of(folders,
                               [&](auto& folder) { return Contains("/" + path + "/", folder); });
  };
  for (const std::string& file : profile.files) {
    const std::string path = Normal(file);
    of_file_.push_back(!path.empty() && is_named(path) ? Owner::kNamedByUser
                       : IsSystemSource(path)          ? Owner::kSystem
                                                       : Owner::kPresumedUser);
  }
  for (const Mapping& mapping : profile.mappings) {
    const std::string path = Normal(mapping.file);
    const bool is_system = mapping.file != profile.Program() && IsSystemLibrary(path);
    of_mapping_.push_back(is_system && !is_named(path) ? Owner::kSystem : Owner::kPresumedUser);
  }
  for (const Location& location : profile.locations) {
    if (location.lines.empty()) continue;
    if (location.is_function) is_counted_[location.lines.back().function] = true;
    if (location.mapping == kNone) continue;
    const Index file = profile.functions[location.lines.back().function].file;
    if (file != 0 && of_file_[file] != Owner::kSystem) has_sources_[location.mapping] = true;
  }
}

bool OwnCode::Has(const Location& location, const Line& line) const {
  const Function& function = profile_.functions[line.function];
  const Index file = function.file != 0 ? function.file : line.file;
  if (of_file_[file] != Owner::kPresumedUser) return of_file_[file] == Owner::kNamedByUser;
  if (location.mapping != kNone && of_mapping_[location.mapping] == Owner::kSystem) return false;
  if (file != 0 || function.name.starts_with('[')) return true;
  // Without a source, a name must tell. Beside code that has one, it came from a static library or
  // from the linker, unless it was counted or is `main`.
  if (StartsWithAny(function.name, kSystemNames) || function.name.ends_with("@plt") ||
      function.name == "_start")
    return false;
  if (location.mapping == kNone) return !IsAddressName(function.name);
  return !has_sources_[location.mapping] || is_counted_[line.function] || function.name == "main";
}

}  // namespace tally::pprof
