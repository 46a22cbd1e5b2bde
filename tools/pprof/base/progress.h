// Shows how far long work is, on standard error if that is a terminal.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>

namespace tally::pprof {

// Silent for the first half second. Erases its line when it is destroyed.
class Progress {
 public:
  Progress(std::string task, size_t steps);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void Step() {
    ++done_;
    if (is_terminal_) Show();
  }

 private:
  using Clock = std::chrono::steady_clock;

  void Show();

  const std::string task_;
  const size_t steps_;
  const bool is_terminal_;
  size_t done_ = 0;
  Clock::time_point next_;
  bool is_shown_ = false;
};

}  // namespace tally::pprof
