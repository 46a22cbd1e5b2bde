#include "lib/base/proc.h"

#include <sys/auxv.h>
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

std::optional<int64_t> ProcessStartTime() {
  constexpr int kName = 2, kStartTime = 22;  // Fields, numbered as in proc(5).
  char buffer[512];
  std::string_view fields = InputFile("/proc/self/stat").Read(buffer);
  fields.remove_prefix(fields.rfind(')') + 1);  // The name before it may hold anything.
  for (int field = kName; field < kStartTime; ++field) TakeWord(fields);
  const auto ticks = ParseInteger(TakeWord(fields));
  if (!ticks) return std::nullopt;
  const int64_t boot = Nanoseconds(CLOCK_REALTIME) - Nanoseconds(CLOCK_BOOTTIME);
  return boot + *ticks * (kNanosecondsPerSecond / static_cast<int64_t>(getauxval(AT_CLKTCK)));
}

}  // namespace tally
