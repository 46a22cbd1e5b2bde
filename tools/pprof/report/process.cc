#include "tools/pprof/report/process.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "tools/pprof/profile/error.h"
#include "tools/pprof/profile/strings.h"

namespace tally::pprof {
namespace {

// A file in memory. Unlike a pipe, it cannot fill up and block.
class Buffer {
 public:
  explicit Buffer(std::string_view content = {}) : descriptor_(memfd_create("pprof", MFD_CLOEXEC)) {
    if (pwrite(descriptor_, content.data(), content.size(), 0) != std::ssize(content)) {
      Fail("cannot make a temporary file: {}", std::strerror(errno));
    }
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { close(descriptor_); }

  int descriptor() const { return descriptor_; }
  std::string Read() const {
    std::string content(lseek(descriptor_, 0, SEEK_END), '\0');
    content.resize(std::max<ssize_t>(0, pread(descriptor_, content.data(), content.size(), 0)));
    return content;
  }

 private:
  const int descriptor_;
};

// `streams` become the child's standard input, output and error. Returns an errno value.
int Spawn(const std::vector<std::string>& words, std::initializer_list<int> streams, pid_t& child) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int target = 0;
  for (const int stream : streams) posix_spawn_file_actions_adddup2(&actions, stream, target++);
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

std::string Capture(const std::vector<std::string>& words, std::string_view package,
                    std::string_view input) {
  const Buffer in(input), out, err;
  pid_t child = 0;
  const int error = Spawn(words, {in.descriptor(), out.descriptor(), err.descriptor()}, child);
  if (error == ENOENT) Fail("{} is missing: install the package {}", words.front(), package);
  if (error != 0) Fail("cannot run {}: {}", words.front(), std::strerror(error));
  int status = 0;
  waitpid(child, &status, 0);
  if (status != 0) {
    const std::string messages = err.Read();
    std::string_view rest = messages;
    Fail("{} failed: {}", words.front(), TakeLine(rest));
  }
  return out.Read();
}

bool Launch(const std::vector<std::string>& words) {
  const Buffer nothing;
  pid_t child = 0;
  return Spawn(words, {nothing.descriptor(), STDERR_FILENO}, child) == 0;
}

std::string ToolPath(const std::string& tool, std::string_view tools_option) {
  const char* variable = std::getenv("PPROF_TOOLS");
  if (tools_option.empty() && variable != nullptr) tools_option = variable;
  for (const std::string& entry : Split(tools_option, ',')) {
    if (std::string_view path = entry; Consume(path, tool + ":")) return std::string(path);
    if (access((entry + tool).c_str(), X_OK) == 0) return entry + tool;
  }
  return tool;
}

}  // namespace tally::pprof
