#include "tests/tools/pprof/fixtures.h"

#include <re2/re2.h>

#include "tests/support/catch.h"

namespace tally::test {

const Sandbox& Demo() {
  static const Sandbox sandbox;
  if (sandbox.Has("plain.heap")) return sandbox;
  sandbox.Must("cp " + kPrograms + R"(/demo.cc .
    set -e
    export CPUPROFILE_FREQUENCY=1000
    g++ -O1 -g -finstrument-functions demo.cc -lprofiler -o counted
    CPUPROFILE=counted.prof ./counted
    CPUPROFILE=twice.prof ./counted 2
    g++ -O1 -g demo.cc -o plain
    LD_PRELOAD=libprofiler.so CPUPROFILE=plain.prof ./plain
    LD_PRELOAD=libtcmalloc.so HEAPPROFILE=plain ./plain
    mv plain.0001.heap plain.heap)");
  return sandbox;
}

std::string Pprof(const std::string& arguments) { return Demo().Must("pprof " + arguments); }

std::string Refusal(const Sandbox& sandbox, const std::string& command) {
  const Result result = sandbox.Run(command);
  INFO(command << "\n" << result.err);
  CHECK(result.status == 1);
  CHECK(result.out.empty());
  CHECK(std::count(result.err.begin(), result.err.end(), '\n') == 1);
  return result.err;
}

bool Finds(const std::string& text, const std::string& expression) {
  UNSCOPED_INFO("in:\n" << text.substr(0, 4000));
  const RE2 compiled("(?m)" + expression);
  if (!compiled.ok()) FAIL(compiled.error());
  return RE2::PartialMatch(text, compiled);
}

std::string Capture(const std::string& text, const std::string& expression) {
  std::string group;
  if (!RE2::PartialMatch(text, "(?m)" + expression, &group))
    FAIL("no " << expression << " in:\n" << text);
  return group;
}

Figures FiguresOf(const std::string& table) {
  static const RE2 kRow(R"((?m)^ *(\S+) +\S+% +\S+% +(\S+) +\S+% +(.+)$)");
  Figures figures;
  re2::StringPiece rest(table);
  for (std::string flat, cum, name; RE2::FindAndConsume(&rest, kRow, &flat, &cum, &name);) {
    figures[name] = {flat, cum};
  }
  return figures;
}

bool HasPeer(const std::string& path) {
  const char* peers = std::getenv("TALLY_PEERS");
  if (peers != nullptr && std::filesystem::exists(std::filesystem::path(peers) / path)) return true;
  WARN("skipped: TALLY_PEERS has no " << path);
  return false;
}

std::string Words(const std::vector<uint64_t>& words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t)};
}

}  // namespace tally::test
