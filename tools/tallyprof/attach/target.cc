#include "tools/tallyprof/attach/target.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"

namespace tally::launcher {
namespace {

namespace fs = std::filesystem;
using pprof::Descriptor;

std::optional<Descriptor> OpenIn(int folder, const std::string& name) {
  const int number = openat(folder, name.c_str(), O_RDONLY | O_CLOEXEC);
  return number >= 0 ? std::optional(Descriptor(number, "")) : std::nullopt;
}

std::string ReadIn(int folder, const std::string& name) {
  const auto file = OpenIn(folder, name);
  return file ? ReadAgain(file->get()) : "";
}

// The first word after "NAME:" in the file `status`.
std::string_view Field(std::string_view status, std::string_view name) {
  while (!status.empty()) {
    std::string_view line = pprof::TakeLine(status);
    if (pprof::TakeUntil(line, ':') == name) return pprof::TakeWord(line);
  }
  return {};
}

pid_t ProcessOf(pid_t id) {
  const auto pid =
      pprof::Parse<pid_t>(Field(ReadIn(AT_FDCWD, fmt::format("/proc/{}/status", id)), "Tgid"));
  if (!pid) pprof::Fail("there is no process {}", id);
  return *pid;
}

}  // namespace

std::string ReadAgain(int descriptor) {
  char text[4096];
  return {text, static_cast<size_t>(std::max<ssize_t>(pread(descriptor, text, sizeof text, 0), 0))};
}

std::optional<int> KernelSetting(const std::string& name) {
  return pprof::Parse<int>(pprof::Trim(ReadIn(AT_FDCWD, "/proc/sys/" + name)));
}

Target::Target(pid_t id)
    : pid_(ProcessOf(id)),
      folder_(open(fmt::format("/proc/{}", pid_).c_str(), O_RDONLY | O_CLOEXEC),
              fmt::format("look at process {}", pid_)) {}

std::string Target::PathOf(std::string_view name) const {
  return fmt::format("/proc/self/fd/{}/{}", folder_.get(), name);
}

std::optional<Descriptor> Target::Open(const std::string& name) const {
  return OpenIn(folder_.get(), name);
}

std::string Target::Read(const std::string& name) const { return ReadIn(folder_.get(), name); }

std::string Target::ProgramName() const {
  std::string name(pprof::Trim(Read("comm")));
  std::ranges::replace(name, '/', '_');
  return name;
}

std::vector<pid_t> Target::Threads() const {
  std::vector<pid_t> threads;
  std::error_code error;
  for (fs::directory_iterator entry(PathOf("task"), error), end; entry != end;
       entry.increment(error)) {
    threads.push_back(pprof::Parse<pid_t>(entry->path().filename().native()).value_or(0));
  }
  return threads;
}

// The first thread may be a zombie while others go on.
bool Target::HasEnded() const {
  const std::string status = Read("status");
  return status.empty() || (Field(status, "State") == "Z" && Field(status, "Threads") == "1");
}

int64_t Target::CpuTime() const {
  clockid_t clock;
  timespec time;
  if (clock_getcpuclockid(pid_, &clock) != 0 || clock_gettime(clock, &time) != 0) return -1;
  return time.tv_sec * int64_t{1'000'000'000} + time.tv_nsec;
}

std::string Target::ReadMemory(uint64_t address, size_t size) const {
  std::string bytes(size, '\0');
  const iovec to = {bytes.data(), size}, from = {reinterpret_cast<void*>(address), size};
  ssize_t count = process_vm_readv(pid_, &to, 1, &from, 1, 0);
  if (const auto memory =
          count < 0 && errno != EFAULT ? Open(LiveThreadsFile("mem")) : std::nullopt) {
    count = pread(memory->get(), bytes.data(), size, static_cast<off_t>(address));
  }
  bytes.resize(std::max<ssize_t>(count, 0));
  return bytes;
}

std::string Target::LiveThreadsFile(std::string_view name) const {
  const std::vector<pid_t> threads =
      Field(Read("status"), "State") == "Z" ? Threads() : std::vector<pid_t>();
  return threads.empty() ? std::string(name) : fmt::format("task/{}/{}", threads.back(), name);
}

std::string Target::ObstacleToTracing() const {
  if (Open(LiveThreadsFile("mem")) || errno == ESRCH) return "";
  const std::string status = Read("status");
  if (const auto user = Field(status, "Uid"); user != std::to_string(getuid())) {
    return fmt::format("it belongs to user {}: run as that user, or with CAP_SYS_PTRACE", user);
  }
  if (const int scope = KernelSetting("kernel/yama/ptrace_scope").value_or(0); scope != 0) {
    return fmt::format("kernel.yama.ptrace_scope is {}: set it to 0, or run with CAP_SYS_PTRACE",
                       scope);
  }
  return "it is not dumpable, as after a change of user, or has privileges: run with "
         "CAP_SYS_PTRACE";
}

std::optional<pid_t> Target::Tracer() const {
  const auto tracer = pprof::Parse<pid_t>(Field(Read("status"), "TracerPid"));
  return tracer != 0 ? tracer : std::nullopt;
}

}  // namespace tally::launcher
