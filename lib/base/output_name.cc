#include "lib/base/output_name.h"

#include "lib/base/environment.h"
#include "lib/base/file.h"

namespace tally {

bool AppendOutputName(Path& name, std::string_view variable, const char* use_pid_entry,
                      bool& needs_pid) {
  if (GetTrimmedVariable(variable).empty() || IsPrivileged()) return false;
  std::string_view value = GetVariable(variable);
  if (value.ends_with('\r')) value.remove_suffix(1);  // From a settings file saved on Windows.
  name << value;

  needs_pid = GetBoolean({use_pid_entry, std::string_view(use_pid_entry).find('=')}, false);
  if (const char* rank = GetVariable("PMIX_RANK")) {
    name << ".rank-" << rank;
  } else if (GetVariable("SLURM_JOB_ID") != nullptr) {
    const char* task = GetVariable("SLURM_PROCID");
    if (task != nullptr) name << ".slurmid-" << task;
    needs_pid |= task == nullptr;
  } else if (GetVariable("OMPI_HOME") != nullptr) {
    needs_pid = true;
  } else if (const char* older_rank = GetVariable("PMI_RANK")) {
    name << ".rank-" << older_rank;
  }
  AddVariable(use_pid_entry);
  return true;
}

void AppendAbsolute(Path& out, std::string_view path) {
  if (!path.starts_with('/')) {
    // Room is made in `out` itself, since a signal stack may not hold another path.
    const size_t start = out.size();
    char* folder = const_cast<char*>(out.c_str()) + start;
    const long size = syscall(SYS_getcwd, folder, PATH_MAX - start);
    const bool known = size > 0 && folder[0] == '/';
    out.Shorten(known ? start + size - 1 : start);
    if (known) out << '/';
  }
  out << path;
}

}  // namespace tally
