#include "tools/tallyprof/processes.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <random>
#include <thread>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"

namespace tally::launcher {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using channel::Request;
using Clock = std::chrono::steady_clock;

constexpr size_t kMaxProcesses = 256;
constexpr auto kTimeToConnect = 2s;
constexpr auto kTimeToAnswer = 20s;

std::string RandomWord() {
  std::random_device random;
  std::string word;
  while (word.size() < channel::kWordSize) word += fmt::format("{:08x}", random());
  return word;
}

}  // namespace

// A named pipe. A server that has changed its user can open it, and nobody else can find it.
class Process::Pipe {
 public:
  Pipe() : path_(fs::absolute(fs::temp_directory_path()) / "tallyprof-XXXXXX"), end_(Open()) {}
  ~Pipe() { Unlink(); }

  const std::string& path() const { return path_; }
  std::string& bytes() { return bytes_; }

  void Unlink() const {
    unlink(path_.c_str());
    rmdir(fs::path(path_).parent_path().c_str());
  }

  // Collects bytes until one of the two events has happened. False if the time ran out first.
  bool ReadUntil(std::chrono::duration<double> time, pollfd event, pollfd other = {-1, 0, 0}) {
    for (const auto deadline = Clock::now() + time; Clock::now() < deadline;) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      pollfd waits[] = {event, other, {end_.get(), POLLIN, 0}};
      poll(waits, std::size(waits), std::max(static_cast<int>(left.count()), 0));
      char block[1 << 16];
      for (ssize_t size; (size = read(end_.get(), block, sizeof block)) > 0;) {
        if (bytes_.size() <= pprof::kMaxFileBytes) bytes_.append(block, size);
      }
      if (waits[0].revents != 0 || waits[1].revents != 0) return true;
    }
    return false;
  }

 private:
  // For writing too, so that it never reads as ended.
  pprof::Descriptor Open() {
    const std::string action = "make a pipe in " + fs::path(path_).parent_path().string();
    if (mkdtemp(path_.data()) == nullptr || chmod(path_.c_str(), 0711) != 0) return {-1, action};
    path_ += '/' + RandomWord();
    if (mkfifo(path_.c_str(), 0) != 0 || chmod(path_.c_str(), 0666) != 0) return {-1, action};
    return {open(path_.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC), action};
  }

  std::string path_;
  const pprof::Descriptor end_;
  std::string bytes_;
};

Process::Process(pprof::Descriptor connection) : connection_(std::move(connection)) {
  ucred peer = {};
  socklen_t size = sizeof peer;
  getsockopt(connection_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  pid_ = peer.pid;
}

bool Process::IsConnected() const {
  pollfd hang_up = {connection_.get(), POLLRDHUP, 0};
  return poll(&hang_up, 1, 0) == 0;
}

double Process::CpuSeconds() const {
  clockid_t clock;
  timespec time = {};
  if (clock_getcpuclockid(pid_, &clock) == 0) clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

std::string Process::CommandLine() const try {
  return pprof::ReadFile(fmt::format("/proc/{}/cmdline", pid_));
} catch (const pprof::Error&) {
  return "";  // It has just ended.
}

std::string Process::Fetch(Request request) {
  Pipe pipe;
  Ask(request, pipe);
  return IsConnected() ? std::move(pipe.bytes()) : "";
}

std::string Process::Profile(Request start, std::chrono::duration<double> duration, int client) {
  Pipe pipe;
  Ask(start, pipe);
  pipe.Unlink();
  pipe.ReadUntil(duration, {connection_.get(), POLLRDHUP, 0}, {client, POLLRDHUP, 0});
  Ask(Request::kStop, pipe);
  return std::move(pipe.bytes());
}

void Process::Ask(Request request, Pipe& pipe) {
  const std::lock_guard guard(asking_);
  const std::string message = static_cast<char>(request) + pipe.path();
  send(connection_.get(), message.data(), message.size(), MSG_NOSIGNAL);
  if (!pipe.ReadUntil(kTimeToAnswer, {connection_.get(), POLLIN, 0})) {
    // A late reply would be taken for the next one. The process connects again when it can.
    shutdown(connection_.get(), SHUT_RDWR);
    throw Refusal(504, fmt::format("process {} does not answer: it may be stopped", pid_));
  }
  int error = 0;
  recv(connection_.get(), &error, sizeof error, 0);
  if (error == EBUSY) {
    throw Refusal(409, fmt::format("process {} is writing a CPU profile of its own", pid_));
  }
  if (error == ENOTSUP) {
    throw Refusal(501, fmt::format("process {} does not use tallyprof's allocator", pid_));
  }
  if (error == ENODATA) {
    throw Refusal(501, fmt::format("process {} does not watch its locks, as under --cpu", pid_));
  }
  if (error != 0) {
    pprof::Fail("process {} cannot write to a pipe in {}: {}", pid_,
                fs::temp_directory_path().string(), std::strerror(error));
  }
}

Processes::Processes()
    : name_(RandomWord()),
      secret_(RandomWord()),
      listener_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "make a socket") {
  const sockaddr_un address = channel::AddressOf(name_);
  if (bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    pprof::Fail("cannot open the channel to the program: {}", std::strerror(errno));
  }
}

std::string Processes::Invitation() const { return name_ + secret_ + std::to_string(getpid()); }

void Processes::Serve() {
  while (true) {
    try {
      Admit({accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept a process"});
    } catch (const std::exception&) {
      std::this_thread::sleep_for(100ms);  // Out of descriptors, for now.
    }
  }
}

ProcessList Processes::List() {
  std::unique_lock lock(mutex_);
  ForgetEnded();
  if (!admitted_.wait_for(lock, kTimeToConnect, [&] { return !processes_.empty(); })) {
    throw Refusal(503, "the program is not connected: it may be stopped, static or setuid");
  }
  return processes_;
}

void Processes::Admit(pprof::Descriptor connection) {
  pollfd greeting = {connection.get(), POLLIN, 0};
  std::string secret(channel::kWordSize, '\0');
  if (poll(&greeting, 1, 100) > 0) recv(connection.get(), secret.data(), secret.size(), 0);
  if (secret != secret_) return;
  const std::lock_guard guard(mutex_);
  ForgetEnded();
  if (processes_.size() < kMaxProcesses) {
    processes_.push_back(std::make_shared<Process>(std::move(connection)));
    admitted_.notify_all();
  } else if (!std::exchange(limit_reported_, true)) {
    fmt::print(stderr, "tallyprof: only {} processes are profiled at a time\n", kMaxProcesses);
  }
}

void Processes::ForgetEnded() {
  std::erase_if(processes_, [](const auto& process) { return !process->IsConnected(); });
}

}  // namespace tally::launcher
