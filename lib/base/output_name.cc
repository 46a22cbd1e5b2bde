#include "lib/base/output_name.h"

#include <array>

#include "lib/base/arena.h"
#include "lib/base/environment.h"
#include "lib/base/fork.h"

namespace tally {
namespace {

using IfExists = OutputFile::IfExists;

constexpr size_t kTools = 2;  // The CPU and heap profilers.

constinit InheritedSetting inherited[kTools] = {};
constinit size_t inherited_count = 0;
constinit std::array<void (*)(uid_t), kTools> privilege_watchers = {};
constinit size_t privilege_watcher_count = 0;

std::string_view JoinForever(std::string_view start, std::string_view end) {
  char* text = NewArrayForever<char>(start.size() + end.size() + 1);
  if (text == nullptr) return "";
  std::copy(end.begin(), end.end(), std::copy(start.begin(), start.end(), text));
  return text;
}

// Returns whether the job's processes have no rank to tell them apart.
bool AppendRank(FilePath& name) {
  if (const char* rank = GetVariable("PMIX_RANK")) {
    name << ".rank-" << rank;
  } else if (GetVariable("SLURM_JOB_ID") != nullptr) {
    const char* task = GetVariable("SLURM_PROCID");
    if (task == nullptr) return true;
    name << ".slurmid-" << task;
  } else if (GetVariable("OMPI_HOME") != nullptr) {
    return true;
  } else if (const char* older_rank = GetVariable("PMI_RANK")) {
    name << ".rank-" << older_rank;
  }
  return false;
}

bool MayWriteIn(const struct stat& folder, uid_t user) {
  return (folder.st_mode & (folder.st_uid == user ? S_IWUSR : S_IWOTH)) != 0;
}

}  // namespace

void OutputName::Set(std::string_view given) {
  base_.Set(given);
  first_folder_ = nullptr;
  is_from_environment_ = is_diverted_ = false;
  pid_separator_ = '\0';
  number_ = 0;
}

bool OutputName::SetFromEnvironment(std::string_view variable) {
  if (GetTrimmedVariable(variable).empty() || IsPrivileged()) return false;
  std::string_view value = GetVariable(variable);
  if (value.ends_with('\r')) value.remove_suffix(1);  // From a settings file saved on Windows.
  Set(value);
  is_from_environment_ = true;

  const std::string_view working_folder = Before(base_.view(), base_.size() - value.size());
  if (!working_folder.empty() && !base_.is_too_long()) {
    if (const char* folder = GetVariable(JoinForever(variable, "_FOLDER"))) {
      first_folder_ = CopyForever(folder);
    }
    AddVariable(JoinForever(JoinForever(variable, "_FOLDER="), working_folder));
  }

  const bool lacks_rank = AppendRank(base_);
  const bool has_rank = base_.as_given() != value;
  const bool is_other = !has_rank && GetInteger(kCommandVariable).value_or(getpid()) != getpid();
  if (lacks_rank || is_other || GetBoolean(JoinForever(variable, "_USE_PID"), false)) AddPid();
  const InheritedSetting setting = {JoinForever(variable, "="),
                                    JoinForever(variable, "_USE_PID=1")};
  AddVariable(setting.entry);
  if (inherited_count < kTools) inherited[inherited_count++] = setting;
  return true;
}

void OutputName::AddPid(std::string_view ending, char separator) {
  base_ << ending;
  pid_separator_ = separator;
  number_ = 0;
}

bool OutputName::Open(OutputFile& file, std::string_view ending) {
  const auto open = [&](IfExists if_exists) { return file.Open(if_exists); };
  if (!is_from_environment_ || has_pid()) return Choose(file, ending, open);
  // A program that cannot tell that it is not the first may still find the first one running.
  if (Choose(file, ending, [&](IfExists) { return open(IfExists::kReplaceUnlessInUse); })) {
    return true;
  }
  if (errno != EEXIST) return false;
  AddPid();
  return is_diverted_ = Choose(file, ending, open);
}

bool OutputName::Create(OutputFile& file, std::string_view ending, std::string_view bytes) {
  return Choose(file, ending, [&](IfExists if_exists) { return file.Create(if_exists, bytes); });
}

void OutputName::HandOver(uid_t user) {
  if (!is_set() || user == static_cast<uid_t>(-1)) return;
  const size_t size = base_.size();
  base_ << kUserFolderInfix << user;
  const auto [parent, name] = base_.Resolve();
  const bool is_new = !base_.is_too_long() && syscall(SYS_mkdirat, parent, name, 0755) == 0;
  const int folder = OpenFile(name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, parent);
  struct stat status;
  const bool is_needed = ReadStatus(folder, "..", status) && !MayWriteIn(status, user);
  if (is_new && (!is_needed || syscall(SYS_fchown, folder, user, -1) != 0)) {
    syscall(SYS_unlinkat, parent, name, AT_REMOVEDIR);
  }
  base_.Shorten(size);
  // It stays open, since that user may not be allowed along its path.
  if (is_needed && InOwnProcess()) {
    user_folder_.Close();
    user_folder_.Adopt(folder);
  } else if (folder >= 0) {
    CloseFile(folder);
  }
}

bool OutputName::StartPath(FilePath& path, Folder folder) const {
  if (folder.of_first_process) {
    if (first_folder_ == nullptr) return false;
    path.Set(first_folder_);
    path << base_.as_given();
  } else {
    path = base_;
  }
  if (!folder.of_user) return true;
  path << kUserFolderInfix << geteuid();
  if (const int open_folder = user_folder_.get(); open_folder >= 0) {
    path.EnterOpenFolder(open_folder);
  } else {
    path << '/';
  }
  path << base_.last_part();
  return true;
}

template <typename Attempt>
bool OutputName::Choose(OutputFile& file, std::string_view ending, Attempt attempt) {
  const auto name = [&](Folder folder, int number) {
    if (!StartPath(file.path, folder)) return false;
    if (has_pid()) file.path << pid_separator_ << getpid();
    if (number > 1) file.path << '_' << number;
    file.path << ending;
    return true;
  };
  constexpr Folder kOwn = {false, false};
  const bool claims = has_pid() && number_ == 0;
  int first_error = 0;
  for (const Folder folder : {kOwn, {false, true}, {true, false}, {true, true}}) {
    const bool is_own = !folder.of_first_process && !folder.of_user;
    for (int number = claims ? 1 : number_; name(folder, number); ++number) {
      if (attempt(claims ? IfExists::kRefuse : IfExists::kReplace)) {
        number_ = number;
        is_diverted_ = !is_own;
        return true;
      }
      if (!claims || errno != EEXIST) break;
    }
    if (is_own) first_error = errno;
    if (first_error != EACCES && first_error != EPERM && first_error != EROFS &&
        first_error != ENOENT) {
      break;
    }
  }
  name(kOwn, number_);
  errno = first_error;
  return false;
}

std::span<const InheritedSetting> InheritedSettings() { return {inherited, inherited_count}; }

void WatchPrivileges(void (*before_drop)(uid_t user)) {
  if (privilege_watcher_count < kTools) privilege_watchers[privilege_watcher_count++] = before_drop;
}

void AnnouncePrivilegeDrop(uid_t user) {
  const KeepErrno keep_errno;
  for (auto* before_drop : std::span(privilege_watchers).first(privilege_watcher_count)) {
    before_drop(user);
  }
}

}  // namespace tally
