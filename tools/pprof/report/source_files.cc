#include "tools/pprof/report/source_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"

namespace tally::pprof {
namespace {

constexpr off_t kMaxSourceBytes = 64 << 20;

bool IsSource(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
         status.st_size <= kMaxSourceBytes;
}

}  // namespace

std::string SourceText(std::string_view line) {
  std::string text = Printable(TakeUntil(line, '\t'));
  while (!line.empty()) text += '\t' + Printable(TakeUntil(line, '\t'));
  return text;
}

SourceFiles::SourceFiles(const ReportOptions& options)
    : folders_(Split(options.source_path.empty() ? "." : options.source_path, ':')),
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
  std::ifstream file(found != candidates.end() ? *found : "");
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
