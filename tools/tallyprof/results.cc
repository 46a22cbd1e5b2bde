#include "tools/tallyprof/results.h"

#include <re2/re2.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/read/read.h"
#include "tools/tallyprof/installation.h"

namespace tally::launcher {
namespace {

namespace fs = std::filesystem;
using pprof::Fail;
using pprof::ShellWord;

constexpr size_t kReportLines = 16;

// What the libraries add to a name for a rank in a job, and for each further process.
constexpr std::string_view kProcessSuffix = R"((\.(rank|slurmid)-\d+)?(_\d+)*)";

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

// Of `found` profiles, those that can be summed with the largest, which is first.
struct Selection {
  std::vector<std::string> files;
  size_t found;
};

// A sum keeps only the values that all have, so a shell would take away a program's calls.
Selection Select(const std::vector<std::string>& files) {
  if (files.size() < 2) return {files, files.size()};
  struct Candidate {
    std::string file;
    std::vector<pprof::ValueType> types;
  };
  std::multimap<std::pair<double, size_t>, Candidate, std::greater<>> by_size;
  for (const std::string& file : files) {
    try {
      const pprof::Profile profile = pprof::ReadProfile(pprof::ReadFile(file), file);
      const double total = profile.Total(profile.default_type);
      by_size.insert({{total, profile.samples.size()}, {file, profile.types}});
    } catch (const pprof::Error& error) {
      fmt::print(stderr, "tallyprof: {}\n", error.what());
    }
  }
  Selection selection{{}, files.size()};
  for (const auto& [size, candidate] : by_size) {
    if (candidate.types == by_size.begin()->second.types) selection.files.push_back(candidate.file);
  }
  return selection;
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

void PrintTop(std::string title, std::vector<std::string> arguments, const Selection& selection) {
  const auto& [files, found] = selection;
  if (found > 1) title += fmt::format(", summed over {} of {} profiles", files.size(), found);
  fmt::print(stderr, "\ntallyprof: {}\n", title);
  arguments.insert(arguments.end(), files.begin(), files.end());
  try {
    const PprofOutput output = RunPprof(std::move(arguments));
    std::vector<std::string> lines = pprof::Split(output.report, '\n');
    if (lines.empty()) lines = {"Nothing was recorded: the program did too little."};
    if (const size_t count = lines.size(); count > kReportLines) {
      SortCallersByWeight(lines);
      lines.resize(kReportLines);
      lines.push_back(fmt::format("     ... and {} more", count - kReportLines));
    }
    fmt::print(stderr, "{}\n{}", pprof::Join(lines, "\n"), output.warnings);
  } catch (const pprof::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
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
    : mode_(options.mode), output_(options.output), leak_folder_(options.output + ".d") {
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
  if (mode_ == Mode::kHeap) return ReportHeap();
  ReportTime();
}

Results::Times Results::ListFiles() const {
  const bool has_own_folder = mode_ == Mode::kLeaks;
  const fs::path folder = has_own_folder ? leak_folder_ : output_.parent_path();
  Times times;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, error)) {
    const std::string name = entry.path().filename();
    if (!has_own_folder && !name.starts_with(output_.filename().string())) continue;
    if (entry.is_regular_file(error) && entry.file_size(error) > 0) {
      times[name] = entry.last_write_time(error);
    }
  }
  return times;
}

// Those of this run whose names end in a match of the regular expression `ending`, oldest first.
std::vector<std::string> Results::NewFiles(std::string_view ending) const {
  const bool has_own_folder = mode_ == Mode::kLeaks;
  const size_t skipped = has_own_folder ? 0 : output_.filename().string().size();
  const RE2 pattern(fmt::format("{}{}", has_own_folder ? ".*" : kProcessSuffix, ending),
                    RE2::Latin1);
  std::multimap<fs::file_time_type, std::string> by_time;
  for (const auto& [name, time] : ListFiles()) {
    const auto old = before_.find(name);
    if (old != before_.end() && old->second == time) continue;
    if (RE2::FullMatch(name.substr(skipped), pattern)) by_time.emplace(time, name);
  }
  std::vector<std::string> files;
  for (const auto& [time, name] : by_time) {
    files.push_back(AsArgument((has_own_folder ? leak_folder_ : output_.parent_path()) / name));
  }
  return files;
}

void Results::ReportTime() const {
  const Selection selection = Select(NewFiles(std::getenv("CPUPROFILESIGNAL") ? R"(\.\d+)" : ""));
  if (selection.files.empty()) FailForLackOfProfile();
  std::vector<std::string> flags = {"--text"};
  if (mode_ == Mode::kWall) flags.emplace_back("--sample_index=wall");
  PrintTop(mode_ == Mode::kWall ? "wall time" : "CPU time", flags, selection);
  Suggest("every function", pprof::Join(flags, " "), selection.files.front());
  flags.front() = "--http=:";
  Suggest("in a browser", pprof::Join(flags, " "), selection.files.front());
}

void Results::ReportHeap() const {
  const std::vector<std::string> dumps = NewFiles(R"(\.\d+\.heap)");
  Selection peaks = Select(NewFiles(R"(\.heap\.peak)"));
  if (peaks.files.empty() && !dumps.empty()) peaks = Select({dumps.back()});  // Nothing allocated.
  if (peaks.files.empty()) FailForLackOfProfile();
  const std::string& largest = peaks.files.front();
  fs::copy_file(largest, output_, fs::copy_options::overwrite_existing);
  PrintTop("memory in use at the peak", {"--text"}, peaks);
  Suggest("every function", "--text", output_);
  Suggest("in a browser", "--http=:", output_);
  const std::string process = largest.substr(0, largest.rfind(".heap.peak") + 1);
  const auto last = std::find_if(dumps.rbegin(), dumps.rend(), [&](const std::string& dump) {
    return dump.starts_with(process);
  });
  if (last == dumps.rend()) return;
  Suggest("in use at last", "--text", *last);
  Suggest("ever allocated", "--text --alloc_space", *last);
}

// The checker has said already whether there are any.
void Results::ReportLeaks() const {
  const Selection leaks = Select(NewFiles(R"(\.heap)"));
  if (leaks.files.empty()) {
    rmdir(leak_folder_.c_str());
    return fmt::print(stderr, "tallyprof: no leak was reported, so {} was not written\n",
                      pprof::Printable(output_.string()));
  }
  fs::copy_file(leaks.files.front(), output_, fs::copy_options::overwrite_existing);
  PrintTop("leaked bytes", {"--text", "--show_bytes"}, leaks);
  Suggest("every line", "--text --show_bytes --lines", output_);
  Suggest("in a browser", "--http=:", output_);
}

}  // namespace tally::launcher
