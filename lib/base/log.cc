#include "lib/base/log.h"

#include "lib/base/libc.h"
#include "lib/base/lock.h"

namespace tally {

std::string_view ErrorText(int error) {
  const char* text = DescribeError(error);
  return text != nullptr ? text : "Unknown error";
}

LogLine::~LogLine() {
  Append("\n");
  Flush();
}

void LogLine::Append(std::string_view text) {
  while (!text.empty()) {
    if (pending_.full()) Flush();
    const size_t before = pending_.size();
    pending_.Append(text);
    text.remove_prefix(pending_.size() - before);
  }
}

void LogLine::Flush() {
  const KeepErrno keep_errno;
  // With signals blocked, a full pipe would keep even SIGTERM waiting.
  if (!SignalsBlocked::AreNow() || AwaitWritable(STDERR_FILENO, kNanosecondsPerSecond / 2)) {
    WriteAll(STDERR_FILENO, pending_.view());
  }
  pending_.Shorten(0);
}

}  // namespace tally
