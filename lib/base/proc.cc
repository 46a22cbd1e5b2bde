#include "lib/base/proc.h"

#include <sys/prctl.h>

namespace tally {

ThreadName ReadThreadName(pid_t tid) {
  char buffer[16] = {};
  ThreadName name;
  if (tid == gettid()) {
    prctl(PR_GET_NAME, buffer);
    return name << buffer;
  }
  FixedText<48> path;
  path << "/proc/self/task/" << tid << "/comm";
  std::string_view text = InputFile(path.c_str()).Read(buffer);
  if (text.ends_with('\n')) text.remove_suffix(1);
  return name << text;
}

bool IsAsleep(pid_t tid) {
  FixedText<48> path;
  path << "/proc/self/task/" << tid << "/stat";
  char buffer[48];  // Room for "TID (NAME) STATE"; only numbers follow.
  const std::string_view text = InputFile(path.c_str()).Read(buffer);
  const size_t name_end = text.rfind(") ");
  return name_end < text.size() && name_end + 2 < text.size() &&
         (text[name_end + 2] == 'S' || text[name_end + 2] == 'D');
}

}  // namespace tally
