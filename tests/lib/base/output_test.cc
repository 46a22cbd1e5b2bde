// The rules for naming and writing files.
#include <sys/resource.h>
#include <sys/wait.h>

#include <functional>

#include "lib/base/output_name.h"
#include "tests/support/catch.h"
#include "tests/support/folder.h"
#include "tests/support/random.h"

namespace tally::test {
namespace {

namespace fs = std::filesystem;
using IfExists = OutputFile::IfExists;

constexpr uid_t kNobody = 65534;

std::string Pid() { return std::to_string(getpid()); }

// For what changes the process for good.
bool SucceedsInChild(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  int status = 1;
  waitpid(child, &status, 0);
  return status == 0;
}

void Open(OutputFile& file, const Folder& folder, const std::string& name) {
  file.path.Set(folder.PathOf(name));
  REQUIRE(file.Open(IfExists::kReplace));
}

TEST_CASE("a file always holds the last whole content", "[output]") {
  const Folder folder;
  folder.Write("p", "earlier run");
  // With a second name it cannot be replaced by a draft.
  const bool is_linked = GENERATE(false, true);
  if (is_linked) fs::create_hard_link(folder.PathOf("p"), folder.PathOf("q"));
  OutputFile file;
  Open(file, folder, "p");
  CHECK(folder.Read("p") == "earlier run");
  ForGrowingSizes([&](Random& random, size_t size) {
    const std::string content(1 + random.Below(100 * size + 1), static_cast<char>('a' + size % 26));
    REQUIRE(file.Write(content));
    REQUIRE(folder.Read(is_linked ? "q" : "p") == content);
  });
  file.Close();
  CHECK(folder.List() == (is_linked ? "p q " : "p "));
}

TEST_CASE("a write that does not fit leaves the earlier content", "[output]") {
  const Folder folder;
  OutputFile file;
  Open(file, folder, "p");
  REQUIRE(file.Write("a good profile"));
  const rlim_t limit = GENERATE(0, 5, 14, 20);
  CHECK(SucceedsInChild([&] {
    const rlimit full = {limit, limit};
    return setrlimit(RLIMIT_FSIZE, &full) == 0 && !file.Write(std::string(21, 'x')) &&
           errno == EFBIG && !file.Create(IfExists::kReplace, std::string(21, 'x'));
  }));
  file.Close();
  CHECK(folder.Read("p") == "a good profile");
  CHECK(folder.List() == "p ");
}

TEST_CASE("a replaced file keeps its mode, and a link stays one", "[output]") {
  const Folder folder;
  folder.Write("p", "old");
  fs::permissions(folder.PathOf("p"), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("p", folder.PathOf("link"));
  for (const std::string name : {"p", "link"}) {
    OutputFile file;
    file.path.Set(folder.PathOf(name));
    REQUIRE(file.Create(IfExists::kReplace, name));
    CHECK(folder.Read("p") == name);
  }
  CHECK(fs::is_symlink(folder.PathOf("link")));
  CHECK(fs::status(folder.PathOf("p")).permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("closed descriptors, another folder and a deleted file lose nothing", "[output]") {
  const Folder folder;
  const int trouble = GENERATE(1, 2, 3, 4, 7);
  CHECK(SucceedsInChild([&] {
    OutputFile file;
    if (chdir(folder.path().c_str()) != 0) return false;
    file.path.Set("p");
    if (!file.Open(IfExists::kReplace)) return false;
    for (int number = 3; (trouble & 1) != 0 && number < 1024; ++number) close(number);
    if ((trouble & 4) != 0) unlink("p");
    return ((trouble & 2) == 0 || chdir("/") == 0) && file.Write("whole");
  }));
  CHECK(folder.Read("p") == "whole");
}

TEST_CASE("a name with a pid is never one that exists", "[output]") {
  const Folder folder;
  for (const std::string content : {"first", "second", "third"}) {
    OutputName name;
    name.Set(folder.PathOf("h"));
    name.AddPid();
    OutputFile file;
    REQUIRE(name.Create(file, ".1", content));
    REQUIRE(name.Create(file, ".2", "more of the " + content));
  }
  CHECK(folder.Read("h_" + Pid() + ".1") == "first");
  CHECK(folder.Read("h_" + Pid() + "_2.1") == "second");
  CHECK(folder.Read("h_" + Pid() + "_3.2") == "more of the third");
}

TEST_CASE("a process that finds the first one running takes another name", "[output]") {
  const Folder folder;
  CHECK(SucceedsInChild([&] {
    setenv("SOMEPROFILE", folder.PathOf("p").c_str(), 1);
    OutputName first;
    if (!first.SetFromEnvironment("SOMEPROFILE")) return false;
    OutputName second = first;
    OutputName later = first;
    OutputFile files[3];
    if (!first.Open(files[0]) || !files[0].Write("1") || !files[0].Write("11") ||
        !second.Open(files[1]) || !second.is_diverted() || !second.has_pid()) {
      return false;
    }
    files[0].Close();
    return later.Open(files[2]) && !later.has_pid() && getenv("SOMEPROFILE_USE_PID") != nullptr;
  }));
  CHECK_THAT(folder.List(), Matches("p p_\\d+ "));
}

TEST_CASE("a failure names the first choice, and its cause", "[output]") {
  const Folder folder;
  OutputName name;
  OutputFile file;
  name.Set(folder.PathOf("none/p"));
  REQUIRE((!name.Open(file, ".0") && errno == ENOENT));
  CHECK(file.path.view() == folder.PathOf("none/p.0"));
  name.Set(std::string(2 * PATH_MAX, 'x'));
  CHECK((!name.Open(file) && errno == ENAMETOOLONG));
}

TEST_CASE("another user can go on with the file, and make new ones", "[output]") {
  if (geteuid() != 0) {
    WARN("only root can become another user");
    return;
  }
  const Folder folder;
  const bool is_reachable = GENERATE(false, true);
  if (is_reachable) fs::permissions(folder.path(), fs::perms::others_exec, fs::perm_options::add);
  CHECK(SucceedsInChild([&] {
    OutputName name;
    OutputFile file;
    name.Set(folder.PathOf("p"));
    if (!name.Open(file)) return false;
    file.HandOver(kNobody);
    name.HandOver(kNobody);
    if (setgid(kNobody) != 0 || setuid(kNobody) != 0) return false;
    if (is_reachable) file.Close();
    return file.Write("own") && file.Write("own, again") && name.Create(file, ".new", "new");
  }));
  CHECK(folder.Read("p") == "own, again");
  CHECK(folder.Read("p.user-65534/p.new") == "new");
}

}  // namespace
}  // namespace tally::test
