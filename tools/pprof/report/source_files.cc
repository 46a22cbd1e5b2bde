#include "tools/pprof/report/source_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/symbols/debuginfod.h"
#include "tools/pprof/symbols/elf_file.h"

namespace tally::pprof {
namespace {

constexpr off_t kMaxSourceBytes = 64 << 20;

bool IsSource(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
         status.st_size <= kMaxSourceBytes;
}

// By the build id of a binary that has code from the file. Empty if there is no copy.
std::string Fetch(const Profile& profile, const std::string& path) {
  if (!HasDebuginfodServers()) return "";
  const auto is_in_file = [&](const Line& line) { return profile.files[line.file] == path; };
  const auto location = std::ranges::find_if(profile.locations, [&](const Location& each) {
    return each.mapping != kNone && std::ranges::any_of(each.lines, is_in_file);
  });
  if (location == profile.locations.end()) return "";
  const Mapping& mapping = profile.mappings[location->mapping];
  const auto binary = mapping.build_id.empty() ? ElfFile::Open(mapping.file) : nullptr;
  const std::string copy = FetchSource(binary ? binary->build_id() : mapping.build_id, path);
  return IsSource(copy) ? copy : "";
}

}  // namespace

std::string SourceText(std::string_view line) {
  std::string text = Printable(TakeUntil(line, '\t'));
  while (!line.empty()) text += '\t' + Printable(TakeUntil(line, '\t'));
  return text;
}

SourceFiles::SourceFiles(const ReportOptions& options, const Profile* profile)
    : profile_(profile),
      folders_(Split(options.source_path.empty() ? "." : options.source_path, ':')),
      trimmed_(Split(options.trim_path, ':')) {}

const std::vector<std::string>& SourceFiles::Lines(const std::string& path) {
  const auto [entry, is_new] = files_.try_emplace(path);
  if (!is_new || path.empty()) return entry->second;
  std::string_view rest = path;
  for (const std::string& prefix : trimmed_) Consume(rest, prefix);
  std::vector<std::string> candidates = {std::string(rest)};
  for (; !rest.empty(); TakeUntil(rest, '/')) {
    for (const std::string& folder : folders_)
      candidates.push_back(fmt::format("{}/{}", folder, rest));
  }
  const auto found = std::find_if(candidates.begin(), candidates.end(), IsSource);
  std::ifstream file(found != candidates.end() ? *found
                     : profile_ != nullptr     ? Fetch(*profile_, path)
                                               : "");
  for (std::string line; std::getline(file, line);) {
    std::string_view text = line;
    if (entry->second.empty()) Consume(text, kByteOrderMark);
    entry->second.emplace_back(TakeLine(text));
  }
  return entry->second;
}

std::string_view SourceFiles::Line(const std::string& path, int number) {
  const std::vector<std::string>& lines = Lines(path);
  return number >= 1 && number <= std::ssize(lines) ? lines[number - 1] : std::string_view();
}

}  // namespace tally::pprof
