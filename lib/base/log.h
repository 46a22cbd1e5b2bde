// Messages to standard error. Async-signal-safe.
#pragma once

#include <string_view>

#include "lib/base/file.h"
#include "lib/base/text.h"

namespace tally {

// The English description of an errno value.
std::string_view ErrorText(int error);

// One line, written when the object dies: `LogLine() << "dumped " << count;`
// A line of ordinary length is one write, so lines of different threads do not mix.
class LogLine : public TextSink<LogLine> {
 public:
  LogLine() = default;
  LogLine(const LogLine&) = delete;
  LogLine& operator=(const LogLine&) = delete;
  ~LogLine();

  void Append(std::string_view text);

 private:
  void Flush();

  static constexpr size_t kCapacity = 512;
  FixedText<kCapacity> pending_;
};

}  // namespace tally
