#include "lib/leak/frame_names.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory_reserve.h"
#include "lib/format/mappings.h"
#include "lib/leak/settings.h"

namespace tally::leak {
namespace {

// Files, unlike pipes, cannot fill up or raise SIGPIPE.
class MemoryFile {
 public:
  // Above the standard streams, which the program may have closed.
  MemoryFile() {
    const int low = memfd_create("pprof", MFD_CLOEXEC);
    descriptor = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    CloseFile(low);
  }
  MemoryFile(const MemoryFile&) = delete;
  ~MemoryFile() { CloseFile(descriptor); }

  std::vector<std::string> ReadLines() const {
    std::string text(std::max<off_t>(lseek(descriptor, 0, SEEK_END), 0), '\0');
    text.resize(std::max<ssize_t>(pread(descriptor, text.data(), text.size(), 0), 0));
    std::vector<std::string> lines;
    for (size_t at = 0, end; (end = text.find('\n', at)) != std::string::npos; at = end + 1) {
      lines.push_back(text.substr(at, end - at));
    }
    return lines;
  }

  int descriptor;
};

// The one that was installed with this library, wherever that is now; or else the one on the path.
std::string FindSymbolizer() {
  if (settings.symbolizer != nullptr) return settings.symbolizer;
  std::string name = "pprof-symbolize";
  std::vector<std::string> folders = {TALLY_BINDIR "/"};
  const Module* own = FindModule(reinterpret_cast<uintptr_t>(NameFrames));
  if (own != nullptr && own != FirstModule()) {
    const std::string path = own->path;
    folders.insert(folders.begin(), path.substr(0, path.rfind('/')) + "/../bin/");
  }
  for (std::string& folder : folders) {
    if (access(folder.append(name).c_str(), X_OK) == 0) return folder;
  }
  return name;
}

// pprof must not be profiled or checked in its turn.
std::vector<char*> EnvironmentForSymbolizer() {
  std::vector<char*> kept;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("LD_PRELOAD=") && !text.starts_with("HEAPCHECK=") &&
        !text.starts_with("HEAPPROFILE=") && !text.starts_with("CPUPROFILE=")) {
      kept.push_back(*entry);
    }
  }
  kept.push_back(nullptr);
  return kept;
}

// Returns an errno value.
int Run(const std::string& symbolizer, const MemoryFile& input, const MemoryFile& output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int error = posix_spawn_file_actions_adddup2(&actions, input.descriptor, STDIN_FILENO);
  if (error == 0) {
    error = posix_spawn_file_actions_adddup2(&actions, output.descriptor, STDOUT_FILENO);
  }
  const char* const arguments[] = {symbolizer.c_str(), "--symbols", FirstModule()->path, "--lines",
                                   nullptr};
  pid_t child = 0;
  if (error == 0) {
    std::vector<char*> environment = EnvironmentForSymbolizer();
    memory_reserve::GiveUpPiece();  // For the child's first stack.
    error = posix_spawnp(&child, arguments[0], &actions, nullptr, const_cast<char**>(arguments),
                         environment.data());
  }
  posix_spawn_file_actions_destroy(&actions);
  while (error == 0 && waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
  return error;
}

}  // namespace

std::vector<std::string> NameFrames(std::span<const uintptr_t> frames) {
  Buffer request;
  AppendMappingLines(request);
  for (const uintptr_t frame : frames) request << "0x" << Hex{frame - 1} << '\n';

  const std::string symbolizer = FindSymbolizer();
  const MemoryFile input;
  const MemoryFile output;
  const bool ready =
      WriteAll(input.descriptor, request.view()) && lseek(input.descriptor, 0, SEEK_SET) == 0;
  const int error = ready ? Run(symbolizer, input, output) : errno;
  std::vector<std::string> names = output.ReadLines();
  if (names.size() == frames.size()) return names;
  LogLine() << "Cannot name the frames with " << symbolizer << " ("
            << (error != 0 ? ErrorText(error) : "it did not answer")
            << "): set PPROF_PATH to the path of pprof.";
  return {};
}

}  // namespace tally::leak
