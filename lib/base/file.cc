#include "lib/base/file.h"

#include <poll.h>

#include "lib/base/signals.h"

namespace tally {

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

bool AwaitWritable(int descriptor, int64_t nanoseconds) {
  pollfd wait = {descriptor, POLLOUT, 0};
  timespec patience = ToTimespec(nanoseconds);
  return syscall(SYS_ppoll, &wait, 1, &patience, nullptr, 0) > 0;
}

}  // namespace tally
