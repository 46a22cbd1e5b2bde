#include "tools/tallyprof/attach/code_map.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"

namespace tally::launcher {
namespace {

namespace fs = std::filesystem;
using pprof::Descriptor, pprof::TakeWord;

constexpr std::string_view kDeleted = " (deleted)";
constexpr uint64_t kLargestImage = uint64_t{1} << 30;

std::string PathOf(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

bool IsFile(const std::string& path, uint64_t inode) {
  struct stat status;
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == inode;
}

}  // namespace

// One of /proc/PID/maps.
struct CodeMap::Line {
  explicit Line(std::string_view rest) {
    range = TakeWord(rest);
    std::string_view ends = range;
    start = pprof::ParseHex(pprof::TakeUntil(ends, '-')).value_or(0);
    limit = pprof::ParseHex(ends).value_or(0);
    is_code = pprof::Contains(TakeWord(rest), "x");
    offset = pprof::ParseHex(TakeWord(rest)).value_or(0);
    const std::string_view device = TakeWord(rest);
    inode = pprof::Parse<uint64_t>(TakeWord(rest)).value_or(0);
    name = pprof::Trim(rest);
    if (name.ends_with(kDeleted)) name.resize(name.size() - kDeleted.size());
    file = fmt::format("{} {} {}", device, inode, name);
  }

  std::string range, name, file;
  uint64_t start, limit, offset, inode;
  bool is_code;
};

CodeMap::CodeMap(const Target& target, pprof::Profile& profile)
    : target_(target), profile_(profile), root_(target.Open(target.LiveThreadsFile("root"))) {
  if (!target.Open(target.LiveThreadsFile("maps"))) {
    pprof::Fail("cannot read the code of process {}: {}", target.pid(), target.ObstacleToTracing());
  }
  Refresh();
  if (by_limit_.empty()) pprof::Fail("process {} has ended, or is the kernel's", target.pid());
  const CodeFile* program = Find(profile.mappings.front().start)->file;
  if (program != nullptr && program->elf->bytes()[EI_CLASS] != ELFCLASS64) {
    pprof::Fail("process {} is a 32-bit program, which cannot be profiled", target.pid());
  }
}

bool CodeMap::Refresh() {
  std::vector<Line> lines;
  try {
    const std::string text = pprof::ReadFile(target_.PathOf(target_.LiveThreadsFile("maps")));
    for (std::string_view rest = text; !rest.empty();) lines.emplace_back(pprof::TakeLine(rest));
  } catch (const pprof::Error&) {
    return false;  // It has ended, and its last samples still need their code.
  }
  if (lines.empty()) return false;
  const std::string program = target_.PathOf(target_.LiveThreadsFile("exe"));
  if (known_.empty()) {
    std::stable_partition(lines.begin(), lines.end(),
                          [&](const Line& line) { return IsFile(program, line.inode); });
  }
  std::map<uint64_t, Code> now;
  for (const Line& line : lines) {
    if (!line.is_code || (line.inode == 0 && line.name != "[vdso]")) continue;
    const std::string key = fmt::format("{} {} {}", line.range, line.offset, line.file);
    if (!known_.contains(key)) known_.emplace(key, Add(line, lines));
    now.emplace(line.limit, known_.at(key));
  }
  const auto mapping_of = [](const auto& entry) { return entry.second.mapping; };
  const bool has_changed = !std::ranges::equal(now, by_limit_, {}, mapping_of, mapping_of);
  by_limit_ = std::move(now);
  return has_changed;
}

Code CodeMap::Add(const Line& line, const std::vector<Line>& all) {
  if (!files_.contains(line.file)) files_.emplace(line.file, OpenFile(line, all));
  const CodeFile& file = files_.at(line.file);
  const auto bias = file.elf ? file.elf->BiasOf(line.start, line.offset) : std::nullopt;
  profile_.mappings.push_back(
      {line.start, line.limit, line.offset, line.name, file.elf ? file.elf->build_id() : ""});
  return {static_cast<pprof::Index>(profile_.mappings.size() - 1),
          line.start,
          line.limit,
          line.offset,
          bias ? &file : nullptr,
          bias.value_or(0)};
}

// Only the last of the paths leads to a library that has been replaced, and it needs privileges.
CodeFile CodeMap::OpenFile(const Line& line, const std::vector<Line>& all) const {
  CodeFile file;
  for (const std::string& path :
       {line.name, root_ ? PathOf(*root_) + line.name : "",
        target_.PathOf(target_.LiveThreadsFile("exe")),
        target_.PathOf(fmt::format("map_files/{:x}-{:x}", line.start, line.limit))}) {
    const int number = IsFile(path, line.inode) ? open(path.c_str(), O_RDONLY | O_CLOEXEC) : -1;
    if (number < 0) continue;
    file.descriptor.emplace(number, "");
    break;
  }
  if (!file.descriptor) {
    const pprof::MemoryFile image(ImageInMemory(line, all));
    file.descriptor.emplace(fcntl(image.descriptor(), F_DUPFD_CLOEXEC, 0), "keep a library's code");
    file.is_from_memory = true;
  }
  file.path = PathOf(*file.descriptor);
  file.elf = pprof::ElfFile::Open(file.path);
  return file;
}

std::string CodeMap::ImageInMemory(const Line& line, const std::vector<Line>& all) const {
  // Ours is the same kernel's.
  if (line.name == "[vdso]") {
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
    if (header == nullptr) return "";
    return {reinterpret_cast<const char*>(header),
            header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)};
  }
  std::string image;
  for (const Line& part : all) {
    if (part.file != line.file || part.offset + (part.limit - part.start) > kLargestImage) continue;
    const std::string bytes = target_.ReadMemory(part.start, part.limit - part.start);
    image.resize(std::max(image.size(), part.offset + bytes.size()));
    bytes.copy(image.data() + part.offset, bytes.size());
  }
  Elf64_Ehdr header;
  if (image.size() < sizeof header) return "";
  std::memcpy(&header, image.data(), sizeof header);
  header.e_shoff = header.e_shnum = header.e_shstrndx = 0;  // Sections are not loaded.
  std::memcpy(image.data(), &header, sizeof header);
  return image;
}

const Code* CodeMap::Find(uint64_t address) const {
  const auto entry = by_limit_.upper_bound(address);
  return entry != by_limit_.end() && entry->second.start <= address ? &entry->second : nullptr;
}

std::string_view CodeMap::BytesAt(uint64_t address) const {
  const Code* code = Find(address);
  if (code == nullptr || code->file == nullptr) return {};
  const std::string_view bytes = code->file->elf->bytes();
  return bytes.substr(std::min<uint64_t>(address - code->start + code->offset, bytes.size()));
}

std::unique_ptr<pprof::Binaries> CodeMap::MakeBinaries() const {
  pprof::SearchPaths paths;
  std::error_code ignored;
  if (root_ && !fs::equivalent(PathOf(*root_), "/", ignored))
    paths.library_prefixes = {PathOf(*root_)};
  for (const auto& [key, code] : known_) {
    if (code.file == nullptr) continue;
    const pprof::Mapping& mapping = profile_.mappings[code.mapping];
    paths.known_files[{mapping.file, mapping.build_id}] =
        fs::equivalent(mapping.file, code.file->path, ignored) ? mapping.file : code.file->path;
  }
  return std::make_unique<pprof::Binaries>(std::move(paths));
}

}  // namespace tally::launcher
