#include "lib/profiler/channel.h"

#include <poll.h>

#include "lib/base/checkers.h"
#include "lib/base/environment.h"
#include "lib/base/log.h"
#include "lib/base/private_descriptor.h"
#include "lib/format/mappings.h"
#include "lib/locks/contention.h"
#include "lib/locks/watch.h"
#include "lib/profiler/lifecycle.h"
#include "lib/profiler/own_thread.h"

namespace tally::channel {
namespace {

constexpr int kPauseMilliseconds = 100;

// A copy, since servers write their title over the environment.
constinit FixedText<2 * kWordSize + 1> name_and_secret;
constinit pid_t launcher = 0;

// Only our thread uses these.
constinit PrivateDescriptor connection;
constinit Path profile_pipe;  // Empty unless the launcher has started a profile.

bool IsConnected() { return connection.get() >= 0; }

// False if the launcher is gone for good.
bool Connect() {
  if (!connection.Adopt(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0))) {
    return true;
  }
  const int own_end = connection.get();

  const sockaddr_un address = AddressOf({name_and_secret.c_str(), kWordSize});
  ucred peer = {};
  socklen_t size = sizeof peer;
  errno = 0;
  if (connect(own_end, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      getsockopt(own_end, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == launcher) {
    send(own_end, name_and_secret.c_str() + kWordSize, kWordSize, MSG_NOSIGNAL);
    return true;
  }
  const bool is_busy = errno == EAGAIN;
  connection.Close();
  return is_busy;
}

void StopProfile() {
  if (profile_pipe.size() != 0) TheRecording().StopIfNamed(profile_pipe.view());
  profile_pipe.Shorten(0);
}

// A profile that goes to a pipe is not carried on by the child of a fork.
int StartProfile(const char* pipe, Settings::Format format) {
  // With a reader of our own, opening the pipe cannot block even if the launcher dies now.
  const int reader = OpenFile(pipe, O_RDONLY | O_NONBLOCK);
  if (reader < 0) return errno;
  Settings settings = lifecycle::EnvironmentSettings();
  settings.format = format;
  settings.contention = false;  // That has routes of its own.
  const int error = TheRecording().Start(pipe, settings) ? 0 : errno;
  CloseFile(reader);
  if (error != 0) return error;
  profile_pipe.Shorten(0);
  profile_pipe << pipe;
  return 0;
}

int WriteAnswer(Request request, int descriptor) {
  if (request == Request::kHeap || request == Request::kGrowth)
    return WriteHeap(request, descriptor);
  Buffer bytes;
  bool is_whole = true;
  if (request == Request::kMappings) AppendMappingLines(bytes);
  if (request == Request::kContentionText) locks::AppendText(bytes);
  if (request == Request::kContentionProto) is_whole = locks::AppendProto(bytes);
  if (!is_whole || bytes.failed()) return ENOMEM;
  return WriteAll(descriptor, bytes.view()) ? 0 : errno;
}

int Answer(Request request, const char* pipe) {
  if (request == Request::kStartLegacy) return StartProfile(pipe, Settings::Format::kLegacy);
  if (request == Request::kStartProto) return StartProfile(pipe, Settings::Format::kProto);
  if (request == Request::kStop) {
    StopProfile();
    return 0;
  }
  // A sanitizer has the heap, and its malloc does not know this thread.
  const bool is_for_heap = request == Request::kHeap || request == Request::kGrowth;
  if (is_for_heap && (WriteHeap == nullptr || HasInterceptors())) return ENOTSUP;
  if (!is_for_heap && request != Request::kMappings && !locks::are_watched) return ENODATA;
  const int out = OpenFile(pipe, O_WRONLY | O_NONBLOCK);
  if (out < 0) return errno;
  fcntl(out, F_SETFL, 0);
  const int error = WriteAnswer(request, out);
  CloseFile(out);
  return error;
}

void AnswerNextRequest() {
  char message[1 + PATH_MAX] = {};
  const ssize_t size = recv(connection.get(), message, sizeof message - 1, 0);
  if (size < 0 && errno == EAGAIN) return;
  if (size <= 0) return connection.Close();
  const int error = Answer(static_cast<Request>(message[0]), message + 1);
  send(connection.get(), &error, sizeof error, MSG_NOSIGNAL);
}

void Run() {
  // The first pause lets a child that was forked only to exec arrange its descriptors undisturbed.
  while (!HaveProgramThreadsEnded()) {
    pollfd wait = {connection.get(), POLLIN, 0};
    if (poll(&wait, 1, kPauseMilliseconds) > 0 && IsConnected()) {
      AnswerNextRequest();
    } else if (!IsConnected()) {
      StopProfile();
      if (!Connect()) break;
    }
  }
}

}  // namespace

void StartIfAsked() {
  const std::string_view value = GetTrimmedVariable(kVariable);
  if (value.size() <= 2 * kWordSize || IsPrivileged()) return;
  name_and_secret << value;
  launcher = static_cast<pid_t>(ParseInteger(value.data() + 2 * kWordSize).value_or(-1));
  StartOwnThread(Run);
}

void RestartInChild() {
  if (launcher == 0) return;
  connection.Close();
  profile_pipe.Shorten(0);
  StartOwnThread(Run);
}

}  // namespace tally::channel
