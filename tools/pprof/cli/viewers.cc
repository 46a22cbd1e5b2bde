#include "tools/pprof/cli/viewers.h"

#include <fcntl.h>

#include <cstdlib>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/base/process.h"
#include "tools/pprof/base/strings.h"

namespace tally::pprof {
namespace {

bool HasDisplay() { return !Variable("DISPLAY").empty() || !Variable("WAYLAND_DISPLAY").empty(); }

}  // namespace

bool OpenBrowser(const std::string& location) {
  for (const std::string& command : Split(Variable("BROWSER"), ':')) {
    std::vector<std::string> words = Split(command, ' ');
    std::erase(words, "%s");
    words.push_back(location);
    if (words.size() > 1 && Launch(words)) return true;
  }
  return HasDisplay() && (Launch({"xdg-open", location}) || Launch({"x-www-browser", location}));
}

void Show(const Session& session, std::string_view content, std::string_view extension,
          const std::string& viewer) {
  if (!session.options.output_file.empty()) return session.Write(content);
  const std::string_view folder = Variable("TMPDIR");
  std::string path = fmt::format("{}/pprof-XXXXXX.{}", folder.empty() ? "/tmp" : folder, extension);
  const std::string action = "write " + path;
  const Descriptor created(
      mkostemps(path.data(), static_cast<int>(extension.size()) + 1, O_CLOEXEC), action);
  WriteFile(path, content);
  fmt::print(stderr, "Wrote {}\n", Printable(path));

  if (viewer.empty()) {
    if (session.options.opens_browser && !OpenBrowser(path) && HasDisplay()) {
      Fail("no browser was found: set $BROWSER, or install the package xdg-utils");
    }
    return;
  }
  std::vector<std::string> words = {viewer, path};
  if (viewer == "gv" && session.options.scale != 0) {
    words.insert(words.begin() + 1, fmt::format("--scale={}", session.options.scale));
  }
  if (HasDisplay() && !Launch(words)) Fail("{0} is missing: install the package {0}", viewer);
}

}  // namespace tally::pprof
