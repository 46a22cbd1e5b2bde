#include "tests/support/sandbox.h"

#include <sys/wait.h>

#include <cstdlib>

#include "tests/support/catch.h"

namespace tally::test {
namespace {

std::filesystem::path PathFromEnvironment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) throw std::runtime_error(std::string(name) + " is unset: use make check");
  return value;
}

constexpr std::string_view kSetUp =
    R"(
export PATH=$TALLY_PREFIX/bin:$PATH CPATH=$TALLY_PREFIX/include LIBRARY_PATH=$TALLY_PREFIX/lib
export LD_LIBRARY_PATH=$TALLY_PREFIX/lib
set -o pipefail
ulimit -c 0
)"
#if !__GLIBC_PREREQ(2, 34)
    // As this system's programs must. The tests' commands leave it out, since later ones need not.
    R"(
for compiler in gcc g++ clang clang++; do
  quiet=; [[ $compiler == g* ]] || quiet=-Qunused-arguments
  eval "$compiler() { command $compiler \"\$@\" $quiet -pthread -ldl; }"
done
)"
#endif
    ;

}  // namespace

std::filesystem::path Prefix() { return PathFromEnvironment("TALLY_PREFIX"); }
std::filesystem::path SourceRoot() { return PathFromEnvironment("TALLY_SOURCE"); }

Result Sandbox::Run(const std::string& command, int seconds_allowed) const {
  Write(".command", std::string(kSetUp) + command + "\n");
  // New files, since a process of the last command may still be writing to the old ones.
  for (const char* name : {".out", ".err"}) std::filesystem::remove(path() / name);
  const std::string line = "cd '" + path().string() + "' && timeout -k 5 " +
                           std::to_string(seconds_allowed) +
                           " bash .command </dev/null >.out 2>.err";
  const int status = std::system(line.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), Read(".out"),
          Read(".err")};
}

std::string Sandbox::Must(const std::string& command) const {
  const Result result = Run(command);
  INFO(command << "\n" << result.out.substr(0, 2000) << result.err.substr(0, 4000));
  REQUIRE(result.status == 0);
  return result.out;
}

}  // namespace tally::test
