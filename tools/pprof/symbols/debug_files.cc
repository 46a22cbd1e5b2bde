#include "tools/pprof/symbols/debug_files.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>

#include <algorithm>
#include <filesystem>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/symbols/byte_cursor.h"
#include "tools/pprof/symbols/debuginfod.h"
#include "tools/pprof/symbols/decompress.h"

namespace tally::pprof {
namespace {

namespace fs = std::filesystem;

// Empty if the file is gone.
fs::path RealPath(const ElfFile& file) {
  std::error_code ignored;
  return fs::canonical(file.path(), ignored);
}

struct SharedLink {
  std::string_view name;
  std::string id;
};

// DWARF 5 has .debug_sup, in both files, in place of GNU's section and a build id.
SharedLink LinkIn(const ElfFile& file) {
  std::string_view gnu = file.Content(".gnu_debugaltlink");
  if (!gnu.empty()) {
    const std::string_view name = TakeUntil(gnu, '\0');
    return {name, HexDigits(gnu)};
  }
  ByteCursor standard(file.Content(".debug_sup"), file.is_big_endian());
  standard.Bytes(3);  // The version, and which of the two files this is.
  const std::string_view name = standard.String();
  return {name, HexDigits(standard.Bytes(standard.Leb128()))};
}

}  // namespace

std::vector<std::string> DebugFiles::ByBuildId(const std::string& build_id,
                                               std::string_view ending) const {
  std::vector<std::string> paths;
  if (build_id.size() <= 2) return paths;
  for (const std::string& root : roots_) {
    paths.push_back(fmt::format("{}/.build-id/{}/{}{}", root, build_id.substr(0, 2),
                                build_id.substr(2), ending));
  }
  return paths;
}

std::unique_ptr<ElfFile> DebugFiles::OpenSeparate() const {
  const std::string& build_id = binary_.build_id();
  std::vector<std::string> paths = ByBuildId(build_id, ".debug");
  GElf_Word checksum = 0;
  if (const char* link = dwelf_elf_gnu_debuglink(binary_.elf(), &checksum)) {
    const std::string folder = RealPath(binary_).parent_path();
    std::vector<std::string> folders = {folder, folder + "/.debug"};
    for (const std::string& root : roots_) folders.insert(folders.end(), {root + folder, root});
    for (const std::string& each : folders) paths.push_back(each + "/" + link);
  }
  std::string problem;
  const auto open = [&](const std::string& path) -> std::unique_ptr<ElfFile> {
    std::unique_ptr<ElfFile> file = ElfFile::Open(path);
    std::error_code ignored;
    if (file ? RealPath(*file) == RealPath(binary_) : !fs::exists(path, ignored)) return nullptr;
    if (!file || file->is_cut_off()) {
      problem = path + (file ? " is cut off" : " cannot be read as an ELF file");
    } else if (file->build_id() != build_id ||
               (build_id.empty() &&
                libdeflate_crc32(0, file->bytes().data(), file->bytes().size()) != checksum)) {
      problem = path + " is of another build";
    } else {
      return file;
    }
    return nullptr;
  };
  for (const std::string& path : paths) {
    if (auto file = open(path)) return file;
  }
  if (auto file = open(FetchDebugFile(build_id, binary_.path()))) return file;
  if (!problem.empty()) Warn("{}, so {} has no debug data", problem, binary_.path());
  return nullptr;
}

std::unique_ptr<ElfFile> DebugFiles::OpenMini() const {
  const std::string_view packed = binary_.Content(".gnu_debugdata");
  if (packed.empty()) return nullptr;
  std::optional<std::string> image = UnpackXz(packed);
  auto file = image ? ElfFile::FromImage(binary_.path(), std::move(*image)) : nullptr;
  if (file && file->FindSection(".symtab") != nullptr) return file;
  Warn("the symbols in .gnu_debugdata of {} are damaged; only its exported functions have names",
       binary_.path());
  return nullptr;
}

DebugFiles::Shared DebugFiles::OpenShared(const ElfFile& owner) const {
  const SharedLink link = LinkIn(owner);
  if (link.name.empty()) return {};
  std::vector<std::string> paths = ByBuildId(link.id, ".debug");
  for (const ElfFile* beside : {&owner, &binary_}) {
    const fs::path folder = RealPath(*beside).parent_path();
    paths.insert(paths.end(), {folder / link.name, folder / BaseName(link.name)});
  }
  const size_t in_root = link.name.find(".dwz/");
  for (const std::string& root : roots_) {
    paths.push_back(fs::path(root) /
                    (in_root != link.name.npos ? link.name.substr(in_root) : BaseName(link.name)));
  }
  Shared shared{std::string(link.name)};
  const auto opens = [&](const std::string& path) {
    auto file = ElfFile::Open(path);
    if (!file || file->is_cut_off()) return false;
    if (file->build_id() != link.id) {
      const SharedLink own = LinkIn(*file);
      if (!own.name.empty() || own.id != link.id) return false;
    }
    shared.file = std::move(file);
    return true;
  };
  if (std::ranges::none_of(paths, opens)) opens(FetchDebugFile(link.id, binary_.path()));
  return shared;
}

std::vector<std::string> DebugFiles::PackagePaths(const ElfFile& owner) const {
  const std::string real = RealPath(binary_);
  std::vector<std::string> paths = {binary_.path() + ".dwp", real + ".dwp"};
  if (&owner != &binary_) {
    paths.insert(paths.end(),
                 {owner.path() + ".dwp", fs::path(owner.path()).replace_extension(".dwp")});
  }
  for (const std::string& root : roots_) {
    paths.insert(paths.end(),
                 {root + real + ".dwp", fmt::format("{}/{}.dwp", root, BaseName(real))});
  }
  for (std::string& path : ByBuildId(binary_.build_id(), ".dwp")) paths.push_back(std::move(path));
  return paths;
}

// A build folder may have moved, with the binary anywhere in it, and `folder` may be relative.
std::vector<std::string> DebugFiles::UnitPaths(const ElfFile& owner, std::string_view folder,
                                               std::string_view name) const {
  const fs::path whole = fs::path(folder) / name;
  std::vector<fs::path> homes = {RealPath(binary_).parent_path(), RealPath(owner).parent_path(),
                                 "."};
  homes.insert(homes.end(), roots_.begin(), roots_.end());
  std::vector<std::string> paths = {whole};
  for (const fs::path& home : homes) {
    for (std::string_view rest = whole.native(); !rest.empty(); TakeUntil(rest, '/')) {
      if (!rest.starts_with('/')) paths.push_back(home / rest);
    }
  }
  return paths;
}

}  // namespace tally::pprof
