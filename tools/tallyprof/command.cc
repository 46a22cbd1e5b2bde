#include "tools/tallyprof/command.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "lib/base/output_name.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/base/process.h"
#include "tools/pprof/base/strings.h"

namespace tally::launcher {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

sigset_t AllSignals() {
  sigset_t all;
  sigfillset(&all);
  return all;
}

void TakeDefaultAction(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  raise(signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

bool ShouldPassOn(const siginfo_t& info, pid_t command) {
  const bool is_from_process = info.si_code <= 0;
  if (is_from_process) return info.si_pid != command && info.si_pid != getpid();
  // A terminal signals the whole process group, but tells only the session's leader of a hang-up.
  if (info.si_signo == SIGHUP || info.si_signo == SIGCONT) return getsid(0) == getpid();
  return info.si_signo == SIGALRM;  // From a timer that was set before exec.
}

}  // namespace

std::string FindProgram(const std::string& name) {
  if (pprof::Contains(name, "/")) return name;
  for (std::string path : pprof::Split(pprof::Variable("PATH"), ':')) {
    if (access(path.append("/").append(name).c_str(), X_OK) == 0) return path;
  }
  return "";
}

pid_t StartCommand(const std::vector<std::string>& words, const Variables& variables) {
  const sigset_t all = AllSignals();
  sigset_t given_mask;
  pthread_sigmask(SIG_BLOCK, &all, &given_mask);
  const auto given_child_action = std::signal(SIGCHLD, SIG_DFL);

  int ends[2] = {-1, -1};  // A failed exec sends its errno; a good one closes the pipe.
  const pprof::Descriptor failure(pipe2(ends, O_CLOEXEC) == 0 ? ends[0] : -1, "make a pipe");
  const pid_t command = fork();
  if (command < 0) pprof::Fail("cannot start a process: {}", std::strerror(errno));
  if (command == 0) {
    for (const auto& [name, value] : variables) {
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
    }
    setenv(kCommandVariable, std::to_string(getpid()).c_str(), 1);
    std::signal(SIGCHLD, given_child_action);
    pthread_sigmask(SIG_SETMASK, &given_mask, nullptr);
    execvp(words.front().c_str(), pprof::ArgumentVector(words).data());
    _exit(write(ends[1], &errno, sizeof errno) > 0 ? 0 : kCannotRun);
  }
  close(ends[1]);
  if (int error = 0; read(failure.get(), &error, sizeof error) > 0) {
    waitpid(command, nullptr, 0);
    fmt::print(stderr, "tallyprof: cannot run {}: {}\n", pprof::Printable(words.front()),
               std::strerror(error));
    std::exit(error == ENOENT ? kNotFound : kCannotRun);
  }
  return command;
}

int WaitForCommand(pid_t command) {
  const sigset_t all = AllSignals();
  int status = 0;
  while (waitpid(command, &status, WNOHANG) == 0) {
    siginfo_t info;
    const int signal = sigwaitinfo(&all, &info);
    if (signal < 0) continue;
    if (ShouldPassOn(info, command)) {
      info.si_code == SI_QUEUE ? sigqueue(command, signal, info.si_value) : kill(command, signal);
    }
    // The shell takes the job for stopped only if the launcher is.
    if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU) TakeDefaultAction(signal);
  }
  return status;
}

void EndLike(int wait_status) {
  if (WIFEXITED(wait_status)) _exit(WEXITSTATUS(wait_status));
  const int signal = WTERMSIG(wait_status);
  prctl(PR_SET_DUMPABLE, 0);  // Our core would replace the program's.
  std::signal(signal, SIG_DFL);
  TakeDefaultAction(signal);
  _exit(128 + signal);  // The first process of a container cannot signal itself.
}

}  // namespace tally::launcher
