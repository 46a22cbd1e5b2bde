#include "tools/pprof/base/process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/base/strings.h"

namespace tally::pprof {
namespace {

// `streams` become the child's standard input, output and error. Returns an errno value.
int Spawn(const std::vector<std::string>& words, std::initializer_list<int> streams, pid_t& child) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int target = 0;
  for (const int stream : streams) posix_spawn_file_actions_adddup2(&actions, stream, target++);
  // The launcher blocks every signal, which its helpers must not inherit.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const int error = posix_spawnp(&child, words.front().c_str(), &actions, &attributes,
                                 ArgumentVector(words).data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

std::vector<char*> ArgumentVector(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = const_cast<char*>(words[i].c_str());
  return pointers;
}

std::string Capture(const std::vector<std::string>& words, std::string_view package,
                    std::string_view input) {
  const MemoryFile in(input), out, err;
  pid_t child = 0;
  const int error = Spawn(words, {in.descriptor(), out.descriptor(), err.descriptor()}, child);
  if (error == ENOENT) Fail("{} is missing: install the package {}", words.front(), package);
  if (error != 0) Fail("cannot run {}: {}", words.front(), std::strerror(error));
  int status = 0;
  waitpid(child, &status, 0);
  if (status == 0) return out.Read();
  const std::string text = err.Read();
  std::string_view messages = text;
  Fail("{} failed: {}", words.front(), TakeLine(messages));
}

bool Launch(const std::vector<std::string>& words) {
  const MemoryFile nothing;
  pid_t child = 0;
  return Spawn(words, {nothing.descriptor(), STDERR_FILENO}, child) == 0;
}

}  // namespace tally::pprof
