// The names of one tool's files in one process. Async-signal-safe unless it says not; the caller
// provides the locking. Failures set errno.
//
// The first process of a run has NAME to itself. Every other takes NAME_PID, or NAME_PID_2 and so
// on if that exists, and so never replaces a file. One that may not write in NAME's folder tries
// the folder that was made for its user, and then the same two from the first process's working
// folder.
#pragma once

#include <span>

#include "lib/base/output_file.h"

namespace tally {

// The launcher sets it to the id of its command, the only process that may be the first.
inline constexpr const char* kCommandVariable = "TALLYPROF_COMMAND";

inline constexpr std::string_view kUserFolderInfix = ".user-";

// Regular expressions for what is added to NAME: for a process, and for a user's folder.
inline constexpr std::string_view kProcessSuffixPattern = R"((\.(rank|slurmid)-\d+)?(_\d+)*)";
inline constexpr std::string_view kUserFolderPattern = R"(\.user-\d+)";

class OutputName {
 public:
  void Set(std::string_view given);

  // From CPUPROFILE or HEAPPROFILE, with the rank under MPI or Slurm. False if the variable is
  // unset or empty, or the program is setuid. It tells the programs that this one starts that they
  // are not the first. Call it at start-up only.
  bool SetFromEnvironment(std::string_view variable);

  // From now on the names have this process's id, behind `ending` and `separator`.
  void AddPid(std::string_view ending = {}, char separator = '_');

  // As those of OutputFile, for the file whose name ends so. The first success fixes the rest of
  // the name. Afterwards `file.path` is the file's name or, after a failure, the first choice.
  bool Open(OutputFile& file, std::string_view ending = {});
  bool Create(OutputFile& file, std::string_view ending, std::string_view bytes);

  // Before the process becomes `user`: makes a folder for that user, unless NAME's will do.
  void HandOver(uid_t user);

  const FilePath& base() const { return base_; }
  bool is_set() const { return base_.size() != 0; }
  bool is_from_environment() const { return is_from_environment_; }
  bool has_pid() const { return pid_separator_ != '\0'; }

  // Whether the last file is not where the user would look for it.
  bool is_diverted() const { return is_diverted_; }

 private:
  struct Folder {
    bool of_first_process;
    bool of_user;
  };

  bool StartPath(FilePath& path, Folder folder) const;
  template <typename Attempt>
  bool Choose(OutputFile& file, std::string_view ending, Attempt attempt);

  FilePath base_;
  const char* first_folder_ = nullptr;
  PrivateDescriptor user_folder_;
  bool is_from_environment_ = false;
  char pid_separator_ = '\0';
  int number_ = 0;  // Among the programs with this pid, from 1; 0 until it is chosen.
  bool is_diverted_ = false;
};

// What a program must pass on with one of these variables, if it makes an environment of its own.
struct InheritedSetting {
  std::string_view if_set;  // "CPUPROFILE="
  std::string_view entry;   // "CPUPROFILE_USE_PID=1", and a NUL.
};
std::span<const InheritedSetting> InheritedSettings();

// The process is about to become `user`, or with -1 to change its root folder. Those who have files
// ask to be told, once, at start-up.
void WatchPrivileges(void (*before_drop)(uid_t user));
void AnnouncePrivilegeDrop(uid_t user);

}  // namespace tally
