#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string_view>
#include <utility>

#include "tools/pprof/profile/error.h"

namespace tally::launcher {

// Owns a file descriptor.
class Descriptor {
 public:
  // Takes the result of a system call, and fails with "cannot ACTION" if that did.
  Descriptor(int number, std::string_view action) : number_(number) {
    if (number < 0) pprof::Fail("cannot {}: {}", action, std::strerror(errno));
  }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace tally::launcher
