#include "lib/base/proc.h"

#include <sys/prctl.h>

#include "lib/base/checkers.h"

namespace tally {

std::string_view ReadTaskFile(pid_t tid, std::string_view name, std::span<char> buffer) {
  return InputFile((FixedText<64>() << "/proc/self/task/" << tid << '/' << name).c_str())
      .Read(buffer);
}

ThreadName ReadThreadName(pid_t tid) {
  char buffer[16] = {};
  ThreadName name;
  if (tid == gettid()) {
    prctl(PR_GET_NAME, buffer);
    return name << buffer;
  }
  std::string_view text = ReadTaskFile(tid, "comm", buffer);
  if (text.ends_with('\n')) text.remove_suffix(1);
  return name << text;
}

bool IsAsleep(pid_t tid) {
  char buffer[48];  // Room for "TID (NAME) STATE"; only numbers follow.
  const std::string_view text = ReadTaskFile(tid, "stat", buffer);
  const size_t name_end = text.rfind(") ");
  return name_end < text.size() && name_end + 2 < text.size() &&
         (text[name_end + 2] == 'S' || text[name_end + 2] == 'D');
}

void LeaveProgramsDescriptors() {
  constexpr long kCloseRange = 436, kUnshare = 2;  // From Linux 5.9.
  if (valgrind::IsRunning() || syscall(kCloseRange, 0, ~0U, kUnshare) == 0) return;
  if (syscall(SYS_unshare, CLONE_FILES) != 0) return;
  const InputFile folder("/proc/thread-self/fd");
  ForEachEntry(folder, [&](std::string_view name) {
    const auto number = ParseInteger(name).value_or(folder.descriptor());
    if (number != folder.descriptor()) CloseFile(static_cast<int>(number));
  });
}

}  // namespace tally
