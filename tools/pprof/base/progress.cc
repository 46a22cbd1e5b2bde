#include "tools/pprof/base/progress.h"

#include <unistd.h>

#include <cstdio>

namespace tally::pprof {
namespace {

constexpr std::chrono::milliseconds kSilence(500), kInterval(100);

}  // namespace

Progress::Progress(std::string task, size_t steps)
    : task_(std::move(task)),
      steps_(steps),
      is_terminal_(isatty(STDERR_FILENO) != 0),
      next_(Clock::now() + kSilence) {}

Progress::~Progress() {
  if (is_shown_) std::fputs("\033[K", stderr);
}

void Progress::Show() {
  if (Clock::now() < next_) return;
  next_ = Clock::now() + kInterval;
  is_shown_ = true;
  std::fprintf(stderr, "\033[K%s: %zu of %zu\r", task_.c_str(), done_, steps_);
}

}  // namespace tally::pprof
