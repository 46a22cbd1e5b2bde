#include "tools/tallyprof/results.h"

#include <re2/re2.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "lib/base/output_name.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/read/read.h"
#include "tools/tallyprof/installation.h"
#include "tools/tallyprof/reports.h"

namespace tally::launcher {

// Of `found` profiles, those that can be summed with the largest, which is first.
struct Selection {
  std::string largest;
  std::vector<pprof::Profile> profiles;
  size_t found;
};

namespace {

namespace fs = std::filesystem;
using pprof::Fail;
using pprof::ShellWord;

constexpr size_t kReportLines = 16;
constexpr int64_t kTimelineRows = 3;

fs::path FolderOf(const fs::path& file) { return fs::absolute(file).parent_path(); }

// As an argument that pprof cannot take for an option or a server.
std::string AsArgument(const fs::path& file) {
  const std::string name = file;
  const bool misleads = name.starts_with('-') || pprof::Contains(name, ":");
  return misleads && file.is_relative() ? "./" + name : name;
}

// Our pprof by its plain name, unless the shell would find another or none.
std::string PprofCommand() {
  std::error_code none;
  return fs::equivalent(FindProgram("pprof"), PprofPath(), none) ? "pprof"
                                                                 : ShellWord(PprofPath().string());
}

void Suggest(std::string_view purpose, std::string_view flags, const fs::path& file) {
  fmt::print(stderr, "  {:<16}{} {} {}\n", purpose, PprofCommand(), flags,
             ShellWord(AsArgument(file)));
}

// A sum keeps only the values that all have, so a shell would take away a program's calls.
Selection Select(const std::vector<std::string>& files) {
  std::multimap<std::pair<double, size_t>, std::pair<std::string, pprof::Profile>, std::greater<>>
      by_size;
  for (const std::string& file : files) {
    try {
      pprof::Profile profile = pprof::ReadProfile(pprof::ReadFile(file), file);
      const std::pair size(profile.Total(profile.default_type), profile.samples.size());
      by_size.emplace(size, std::pair(file, std::move(profile)));
    } catch (const pprof::Error& error) {
      fmt::print(stderr, "tallyprof: {}\n", error.what());
    }
  }
  Selection selection{by_size.empty() ? "" : by_size.begin()->second.first, {}, files.size()};
  for (auto& [size, candidate] : by_size) {
    if (selection.profiles.empty() || candidate.second.types == selection.profiles.front().types) {
      selection.profiles.push_back(std::move(candidate.second));
    }
  }
  return selection;
}

bool IsInUse(const fs::path& name) {
  OutputFile file;
  file.path.Set(name.native());
  const bool is_free = file.Open(OutputFile::IfExists::kReplaceUnlessInUse);
  file.Close();
  return !is_free;
}

void Write(std::string_view bytes, const fs::path& name) {
  OutputFile file;
  file.path.Set(name.native());
  if (!file.Create(OutputFile::IfExists::kReplace, bytes)) {
    Fail("cannot write {}: {}", name.string(), std::strerror(errno));
  }
}

// A table without calls ends with the mere callers in the order of their names, as gperftools'
// does. Only its top is shown here, so the heaviest go first.
void SortCallersByWeight(std::vector<std::string>& lines) {
  const RE2 caller_row(R"(^ *\S+ +0\.0% +100\.0% +\S+ +(\S+)% \S)", RE2::Latin1);
  const auto weight = [&](const std::string& line) {
    double percent = 0;
    return RE2::PartialMatch(line, caller_row, &percent) ? percent : HUGE_VAL;
  };
  std::ranges::stable_sort(lines, std::greater(), weight);
}

// It uses the profiles up.
void PrintTop(std::string title, const pprof::ReportOptions& options, Selection& selection,
              Layout layout = Layout::kFunctions) {
  const size_t summed = selection.profiles.size(), found = selection.found;
  if (found > 1) title += fmt::format(", summed over {} of {} profiles", summed, found);
  fmt::print(stderr, "\ntallyprof: {}\n", title);
  try {
    const Table output = TextOfSum(std::move(selection.profiles), options, layout);
    std::vector<std::string> lines = pprof::Split(output.text, '\n');
    if (lines.empty()) lines = {"Nothing was recorded: the program did too little."};
    if (const size_t count = lines.size(); count > kReportLines && !options.node_count) {
      SortCallersByWeight(lines);
      lines.resize(kReportLines);
      lines.push_back(fmt::format("     ... and {} more", count - kReportLines));
    }
    fmt::print(stderr, "{}\n{}", pprof::Join(lines, "\n"), output.warnings);
  } catch (const pprof::Error& error) {
    fmt::print(stderr, "tallyprof: {}\n", error.what());
  }
  fmt::print(stderr, "To see more{}:\n", found > 1 ? " of the largest" : "");
}

[[noreturn]] void FailForLackOfProfile() {
  Fail(
      "no profile was written: a static or setuid program cannot be given a library, one that is "
      "killed outright writes nothing, and any other cause is named above");
}

}  // namespace

Results::Results(const Options& options)
    : mode_(options.mode),
      has_timeline_(options.timeline),
      output_(options.output),
      leak_folder_(options.output + ".d") {
  std::error_code error;
  const fs::file_status status = fs::status(output_, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    Fail("cannot write {}: it is not a regular file", options.output);
  }
  if (access((FolderOf(output_) / "").c_str(), W_OK | X_OK) != 0 ||
      (access(output_.c_str(), W_OK) != 0 && errno != ENOENT)) {
    Fail("cannot write {}: {}; choose another place with -o", options.output, std::strerror(errno));
  }
  if (fs::equivalent(output_, options.command.front(), error)) {
    Fail("the profile would overwrite the program {}", options.output);
  }
  if (mode_ == Mode::kLeaks) fs::create_directory(leak_folder_);
  before_ = ListFiles();
}

// The paths are absolute, since the command may change its folder before it starts another.
void Results::AddVariables(Variables& variables) const {
  if (mode_ == Mode::kLeaks) {
    const std::string_view chosen = pprof::Variable("HEAPCHECK");
    variables["HEAPCHECK"] = chosen.empty() ? "normal" : chosen;
    variables["HEAP_CHECK_DUMP_DIRECTORY"] = fs::absolute(leak_folder_);
    variables["PPROF_PATH"] = PprofPath();
  } else {
    variables[mode_ == Mode::kHeap ? "HEAPPROFILE" : "CPUPROFILE"] = fs::absolute(output_);
  }
}

void Results::Report(int wait_status) const {
  if (WIFSIGNALED(wait_status)) {
    fmt::print(stderr, "tallyprof: the program was ended by signal {} ({})\n",
               WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
  }
  if (mode_ == Mode::kLeaks) return ReportLeaks();
  for (const fs::path& folder : UserFolders()) rmdir(folder.c_str());  // If it is empty.
  if (mode_ == Mode::kHeap) return ReportHeap();
  ReportTime();
}

// Those that the libraries have made for processes that drop their privileges.
std::vector<fs::path> Results::UserFolders() const {
  const RE2 pattern(RE2::QuoteMeta(output_.filename().string()) +
                        fmt::format("{}{}", kProcessSuffixPattern, kUserFolderPattern),
                    RE2::Latin1);
  std::vector<fs::path> folders;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(FolderOf(output_), error)) {
    const fs::path name = entry.path().filename();
    if (RE2::FullMatch(name.string(), pattern)) folders.push_back(output_.parent_path() / name);
  }
  return folders;
}

Results::Times Results::ListFiles() const {
  const bool has_own_folder = mode_ == Mode::kLeaks;
  std::vector<fs::path> folders = UserFolders();
  folders.push_back(has_own_folder ? leak_folder_ : output_.parent_path());
  Times times;
  std::error_code error;
  for (const fs::path& folder : folders) {
    for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, error)) {
      const std::string name = entry.path().filename();
      if (!has_own_folder && !name.starts_with(output_.filename().string())) continue;
      if (entry.is_regular_file(error) && entry.file_size(error) > 0) {
        times[folder / name] = entry.last_write_time(error);
      }
    }
  }
  return times;
}

// Those of this run whose names end in a match of the regular expression `ending`, oldest first.
std::vector<std::string> Results::NewFiles(std::string_view ending) const {
  const bool has_own_folder = mode_ == Mode::kLeaks;
  const size_t skipped = has_own_folder ? 0 : output_.filename().string().size();
  const RE2 pattern(fmt::format("{}{}", has_own_folder ? ".*" : kProcessSuffixPattern, ending),
                    RE2::Latin1);
  std::multimap<fs::file_time_type, std::string> by_time;
  for (const auto& [file, time] : ListFiles()) {
    const auto old = before_.find(file);
    if (old != before_.end() && old->second == time) continue;
    if (RE2::FullMatch(file.filename().string().substr(skipped), pattern)) {
      by_time.emplace(time, AsArgument(file));
    }
  }
  std::vector<std::string> files;
  files.reserve(by_time.size());
  for (const auto& [time, file] : by_time) files.push_back(file);
  return files;
}

void Results::ReportTime() const {
  const bool is_toggled = std::getenv("CPUPROFILESIGNAL") != nullptr;
  Selection selection = Select(NewFiles(is_toggled ? R"(\.\d+)" : ""));
  if (selection.profiles.empty()) FailForLackOfProfile();
  // A static command takes no library, so none of its processes was the first.
  if (!is_toggled && selection.found == 1 &&
      selection.largest.starts_with(AsArgument(output_) + '_') && !IsInUse(output_)) {
    fs::rename(std::exchange(selection.largest, output_), output_);
  }
  PrintTime(selection);
}

void Results::Store(std::string_view profile) const {
  Write(profile, output_);
  Selection selection = Select({AsArgument(output_)});
  if (!selection.profiles.empty()) PrintTime(selection);
}

void Results::PrintTime(Selection& selection) const {
  pprof::ReportOptions options;
  std::string flag;
  if (mode_ == Mode::kContention) {
    PrintTop("waits for locks", options, selection, Layout::kLocks);
    Suggest("every lock", "--locks", selection.largest);
  } else if (mode_ == Mode::kWall) {
    options.sample_index = "wall";
    flag = " --sample_index=wall";
    PrintTop("wall time", options, selection, Layout::kStates);
    Suggest("by state", "--states", selection.largest);
  } else if (mode_ == Mode::kDefault && has_timeline_) {
    options.node_count = kTimelineRows;
    PrintTop("timeline", options, selection, Layout::kTimeline);
  } else {
    PrintTop("CPU time", options, selection);
  }
  if (has_timeline_) {
    Suggest("slow calls", "--timeline", selection.largest);
    Suggest("for Perfetto", "--trace_events --output=trace.json", selection.largest);
  }
  Suggest("every function", "--text" + flag, selection.largest);
  Suggest("your own code", "--text --own" + flag, selection.largest);
  Suggest("in a browser", "--http=:" + flag, selection.largest);
}

void Results::ReportHeap() const {
  const std::vector<std::string> dumps = NewFiles(R"(\.\d+\.heap)");
  Selection peaks = Select(NewFiles(R"(\.heap\.peak)"));
  if (peaks.profiles.empty() && !dumps.empty())
    peaks = Select({dumps.back()});  // Nothing allocated.
  if (peaks.profiles.empty()) FailForLackOfProfile();
  const std::string& largest = peaks.largest;
  Write(pprof::ReadFile(largest), output_);
  PrintTop("memory in use at the peak", {}, peaks);
  Suggest("every function", "--text", output_);
  Suggest("your own code", "--text --own", output_);
  Suggest("in a browser", "--http=:", output_);
  const std::string process = largest.substr(0, largest.rfind(".heap.peak") + 1);
  const auto last = std::find_if(dumps.rbegin(), dumps.rend(), [&](const std::string& dump) {
    return dump.starts_with(process);
  });
  if (last == dumps.rend()) return;
  Suggest("in use at last", "--text", *last);
  Suggest("ever allocated", "--text --alloc_space", *last);
  Suggest("over time", "--http=:", *last);
}

// The checker has said already whether there are any.
void Results::ReportLeaks() const {
  Selection leaks = Select(NewFiles(R"(\.heap)"));
  if (leaks.profiles.empty()) {
    rmdir(leak_folder_.c_str());
    return fmt::print(stderr, "tallyprof: no leak was reported, so {} was not written\n",
                      pprof::Printable(output_.string()));
  }
  Write(pprof::ReadFile(leaks.largest), output_);
  pprof::ReportOptions options;
  options.show_bytes = true;
  PrintTop("leaked bytes", options, leaks);
  Suggest("every line", "--text --show_bytes --lines", output_);
  Suggest("in a browser", "--http=:", output_);
}

}  // namespace tally::launcher
