#include "tools/pprof/profile/progress.h"

#include <unistd.h>

#include <cstdio>
#include <ctime>

namespace tally::pprof {
namespace {

int64_t Milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

Progress::Progress(std::string task, size_t steps)
    : task_(std::move(task)),
      steps_(steps),
      is_terminal_(isatty(STDERR_FILENO) != 0),
      next_milliseconds_(Milliseconds() + 500) {}

Progress::~Progress() {
  if (is_shown_) std::fputs("\033[K", stderr);
}

void Progress::Show() {
  if (Milliseconds() < next_milliseconds_) return;
  next_milliseconds_ = Milliseconds() + 100;
  is_shown_ = true;
  std::fprintf(stderr, "\033[K%s: %zu of %zu\r", task_.c_str(), done_, steps_);
}

}  // namespace tally::pprof
