#include "tools/pprof/cli/session.h"

#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "lib/base/output_name.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/cli/outputs.h"
#include "tools/pprof/cli/remote.h"
#include "tools/pprof/profile/merge.h"
#include "tools/pprof/read/read.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/states.h"
#include "tools/pprof/symbols/symbolizer.h"

namespace tally::pprof {
namespace {

bool IsUserFolder(const std::string& path) {
  return RE2::PartialMatch(path, RE2(fmt::format("{}/*$", kUserFolderPattern), RE2::Latin1));
}

// A folder for the profiles of processes that have dropped their privileges stands for its files,
// since `NAME*` matches it.
std::vector<std::string> WithFoldersOpened(const std::vector<std::string>& sources) {
  namespace fs = std::filesystem;
  std::vector<std::string> files;
  for (const std::string& source : sources) {
    if (std::error_code none; !fs::is_directory(source, none) || !IsUserFolder(source)) {
      files.push_back(source);
      continue;
    }
    const size_t first = files.size();
    for (const auto& entry : fs::directory_iterator(source)) {
      if (entry.is_regular_file() && entry.file_size() != 0) files.push_back(entry.path());
    }
    std::sort(files.begin() + static_cast<ptrdiff_t>(first), files.end());
  }
  if (files.empty()) Fail("{} holds no profile", sources.front());
  return files;
}

bool NeedsLines(const Options& options, const Profile& profile) {
  const ReportOptions& report = options.report;
  const std::string filters = report.focus + report.ignore + report.hide + report.show +
                              report.show_from + report.prune_from;
  const ShowsLines shows =
      options.output != nullptr ? options.output->shows_lines : ShowsLines::kNever;
  return shows == ShowsLines::kAlways || (shows == ShowsLines::kWithCalls && profile.HasCalls()) ||
         report.granularity != Granularity::kFunctions || report.stacks || report.drop_negative ||
         report.own || !filters.empty();
}

bool IsNewer(const std::string& path, const std::string& than) {
  std::error_code error;
  const auto time = std::filesystem::last_write_time(path, error);
  return !error && time > std::filesystem::last_write_time(than, error) && !error;
}

}  // namespace

Session::Session(Options given) : options(std::move(given)), binaries(options.search) {}

Profile Session::Load(const std::string& source, const std::string& program, bool is_base) {
  const bool asks_for_names =
      options.symbolize == "remote" || (options.symbolize.empty() && program.empty());
  const std::optional<Address> address = ParseAddress(source);
  Profile profile =
      address ? FetchProfile(*address, options, asks_for_names) : ReadProfileFile(source);
  ChooseContentionValue(profile, options.contention_value);
  const bool is_unverifiable = profile.functions.empty() && !profile.mappings.empty() &&
                               profile.mappings.front().build_id.empty();
  Symbolize(profile, binaries,
            {.program = program,
             .program_may_differ = is_base,
             .may_lack_program = !options.gate.IsOn(),
             .lines = NeedsLines(options, profile),
             .use_files = options.symbolize != "none"});
  profile.CheckLimits();
  if (const std::string binary(profile.Program()); is_unverifiable && IsNewer(binary, source)) {
    Warn("{} is newer than {}, which has no build id: if it was rebuilt, the names are wrong",
         binary, source);
  }
  types_by_source_.emplace_back(source, profile.types);
  return profile;
}

const Profile& Session::profile() {
  if (profile_) return *profile_;
  std::vector<std::string> sources = options.arguments;
  if (sources.empty()) Fail("no profile was given: `pprof --help` shows the usage");
  std::string program;
  if (binaries.Open(sources.front()) != nullptr) {
    program = sources.front();
    sources.erase(sources.begin());
    if (sources.empty()) Fail("{} is a program: give a profile after it", program);
  }
  sources = WithFoldersOpened(sources);
  // Nothing is fetched for a command line that cannot work.
  for (const std::string& source : sources) {
    if (source != "-" && !ParseAddress(source) && access(source.c_str(), R_OK) != 0) {
      Fail("{}: {}", source, std::strerror(errno));
    }
    if (binaries.Open(source) == nullptr) continue;
    Fail("{} is a program, not a profile: the order is `pprof [options] PROGRAM PROFILE`", source);
  }
  for (const std::string& library : options.search.extra_libraries) binaries.OpenProgram(library);

  const auto sum = [&](const std::vector<std::string>& names, bool is_base) {
    Profile total = Load(names.front(), program, is_base);
    for (size_t i = 1; i < names.size(); ++i)
      Merge(total, Load(names[i], program, is_base), MergeMode::kAdd);
    return total;
  };
  Profile result = sum(sources, false);
  if (!options.bases.empty()) {
    const Profile base = sum(options.bases, true);
    if (options.normalize) Normalize(result, base);
    Merge(result, base, options.is_comparison ? MergeMode::kCompare : MergeMode::kSubtract);
  }
  if (!options.report.state.empty()) RequireStates(result);
  result.AddSpareRows();
  // Finds a bad expression or value now, at no cost, while it can still be the only line.
  Profile types_only;
  types_only.types = result.types;
  const View check(types_only, options.report, ValueUse::kTime);
  profile_ = std::move(result);
  Announce();
  return *profile_;
}

void Session::Announce() const {
  for (const std::string& name : options.arguments) {
    if (access(name.c_str(), F_OK) == 0)
      fmt::print(stderr, "Using local file {}.\n", Printable(name));
  }
  WarnOfDroppedTypes();
  WarnOfFlaws(*profile_);
}

// Names the first file that lacks each of them.
void Session::WarnOfDroppedTypes() const {
  std::vector<ValueType> remaining;
  for (const auto& [source, types] : types_by_source_) {
    for (const ValueType& type : types) {
      if (std::ranges::count(remaining, type) == 0) remaining.push_back(type);
    }
  }
  for (const auto& [source, types] : types_by_source_) {
    std::vector<std::string> lacking;
    for (auto type = remaining.begin(); type != remaining.end();) {
      const bool is_lacking = std::ranges::count(types, *type) == 0;
      if (is_lacking) lacking.push_back(type->name);
      type = is_lacking ? remaining.erase(type) : type + 1;
    }
    if (lacking.empty()) continue;
    Warn("{} has no {}, so those of the other profiles are left out", source,
         Join(lacking, " or "));
  }
}

void Session::Write(std::string_view report) const {
  if (options.output_file.empty()) return WriteStandardOutput(report);
  WriteFile(options.output_file, report);
  fmt::print(stderr, "Wrote {}\n", Printable(options.output_file));
}

void Session::WriteBinary(std::string_view report, std::string_view extension) const {
  if (!options.output_file.empty() || isatty(STDOUT_FILENO) == 0) return Write(report);
  std::string path;
  for (int number = 1; path.empty() || access(path.c_str(), F_OK) == 0; ++number) {
    path = fmt::format("profile{:03}.{}", number, extension);
  }
  WriteFile(path, report);
  fmt::print(stderr, "Wrote {}\n", path);
}

}  // namespace tally::pprof
