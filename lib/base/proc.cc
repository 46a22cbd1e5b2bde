#include "lib/base/proc.h"

#include <sys/auxv.h>
#include <sys/prctl.h>

namespace tally {
namespace {

// The fields of /proc/self/stat, numbered as in proc(5).
class ProcessStatus {
 public:
  static constexpr int kState = 3;
  static constexpr int kStartTime = 22;

  ProcessStatus() : text_(InputFile("/proc/self/stat").Read(buffer_)) {}

  std::string_view Field(int number) const {
    std::string_view rest = text_;
    rest.remove_prefix(rest.rfind(')') + 1);  // The name before it may hold anything.
    for (int field = kState; field <= number; ++field) rest.remove_prefix(rest.find(' ') + 1);
    return {rest.data(), std::min(rest.find(' '), rest.size())};
  }

 private:
  char buffer_[512];
  std::string_view text_;
};

}  // namespace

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
  const auto ticks = ParseInteger(ProcessStatus().Field(ProcessStatus::kStartTime));
  if (!ticks) return std::nullopt;
  const int64_t boot = Nanoseconds(CLOCK_REALTIME) - Nanoseconds(CLOCK_BOOTTIME);
  return boot + *ticks * (kNanosecondsPerSecond / static_cast<int64_t>(getauxval(AT_CLKTCK)));
}

}  // namespace tally
