#include "lib/base/log.h"

#include <csignal>
#include <cstring>

#include "lib/base/system.h"

namespace tally {
namespace {

void DiscardPending(int signal) {
  const KeepErrno keep_errno;
  const uint64_t set = uint64_t{1} << (signal - 1);
  const timespec no_wait = {};
  syscall(SYS_rt_sigtimedwait, &set, nullptr, &no_wait, sizeof set);
}

}  // namespace

bool WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const long written = syscall(SYS_write, descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) {
      if (errno == EPIPE || errno == EFBIG) DiscardPending(errno == EPIPE ? SIGPIPE : SIGXFSZ);
      return false;
    }
    bytes.remove_prefix(written);
  }
  return true;
}

std::string_view ErrorText(int error) {
  const char* text = strerrordesc_np(error);  // Unlike strerror, it loads no translation.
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
  WriteAll(STDERR_FILENO, pending_.view());
  pending_.Shorten(0);
}

}  // namespace tally
