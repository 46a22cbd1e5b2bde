#include "tools/cc/compiler.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/process.h"
#include "tools/pprof/base/strings.h"

namespace tally::cc {

Compiler Compiler::Identify(std::vector<std::string> command) {
  command.insert(command.end(), {"-E", "-dM", "-x", "c", "/dev/null"});
  std::string text;
  try {
    text = pprof::Capture(command, "");
  } catch (const pprof::Error&) {
    return {};  // Its real run will say why.
  }
  std::map<std::string_view, std::string_view> macros;
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = pprof::TakeLine(rest);
    pprof::TakeWord(line);
    const std::string_view name = pprof::TakeWord(line);
    macros[name] = pprof::Trim(line);
  }
  if (!macros.contains("__GNUC__")) return {};

  Compiler compiler;
  if (macros.contains("__LP64__") && macros.contains("__linux__")) {
    if (macros.contains("__x86_64__")) compiler.cpu = "x86_64";
    if (macros.contains("__aarch64__")) compiler.cpu = "aarch64";
  }
  compiler.is_clang = macros.contains("__clang__");
  if (compiler.is_clang) {
    const std::string_view major = macros["__clang_major__"];
    compiler.name = fmt::format("Clang {}", major);
    compiler.plugin = fmt::format("llvm-{}.so", major);
    compiler.package = fmt::format("llvm-{}-dev", major);
  } else {
    const std::string version = fmt::format(
        "{}.{}.{}", macros["__GNUC__"], macros["__GNUC_MINOR__"], macros["__GNUC_PATCHLEVEL__"]);
    compiler.name = "GCC " + version;
    compiler.plugin = fmt::format("gcc-{}-{}.so", version, compiler.cpu);
    compiler.package = fmt::format("gcc-{}-plugin-dev", macros["__GNUC__"]);
  }
  return compiler;
}

bool IsFirstToSay(const std::string& subject) {
  constexpr time_t kDay = 86400;
  const std::string_view folder = pprof::Variable("TMPDIR");
  const std::string path =
      fmt::format("{}/tallyprof-cc.{}.{}.{:x}", folder.empty() ? "/tmp" : folder, getuid(),
                  time(nullptr) / kDay, std::hash<std::string>()(subject));
  return open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) >= 0 || errno != EEXIST;
}

}  // namespace tally::cc
