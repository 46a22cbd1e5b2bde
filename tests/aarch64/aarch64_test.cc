// What only aarch64 can show. tests/aarch64/run gives these the cross tools and the emulator.
#include <regex>

#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

TEST_CASE("pprof names each PLT stub as objdump does", "[pprof]") {
  const std::string flags = GENERATE("-pie", "-no-pie -fno-pie -Wl,-z,force-bti", "-shared -fPIC",
                                     "-shared -fPIC -Wl,-z,now", "-shared -fPIC -Wl,-z,pac-plt");
  CAPTURE(flags);
  const Sandbox sandbox;
  // In a library, thread-local variables have relocations beside those of the stubs.
  WriteProgram(sandbox, "main.c", R"(
    __thread int tls_a, tls_b, tls_c;
    int main(void) { return puts("") + getpid() + usleep(tls_a + tls_b + tls_c); })");
  sandbox.Write("compare.py", R"py(
import re, struct, subprocess as s
def run(*words): return s.run(words, check=True, capture_output=True, text=True).stdout
stubs = re.findall(r"^(\w+) <(\w+@plt)>:", run("objdump", "-d", "-j.plt", "a.out"), re.M)
base = 0 if "EXEC_P" in run("objdump", "-f", "a.out") else 1 << 32
for address, name in stubs:
    if name.startswith("tls_"): continue  # objdump makes these up.
    with open("prof", "wb") as file:
        file.write(struct.pack("11Q", 0, 3, 0, 10000, 0, 1, 1, base + int(address, 16) + 8, 0, 1, 0))
        if base: file.write(b"100000000-100001000 r-xp 00000000 00:00 0 ./a.out\n")
    found = run("pprof", "--text", "a.out", "prof").split()[-1]
    print(name if found == name else "wrong"))py");
  CHECK_THAT(sandbox.Must("gcc main.c " + flags + " && python3 compare.py"),
             Contains("puts@plt") && Contains("usleep@plt") && !Contains("wrong"));
}

TEST_CASE("pprof finds the line and the instruction of a call", "[pprof]") {
  const Sandbox sandbox;
  sandbox.Write("main.c", R"(#include <time.h>
    void spin(void) { while (clock() < CLOCKS_PER_SEC / 5) for (volatile int i = 0; i < 99999;) i++; }
    int main(void) {
      spin();
      return 0;
    })");
  sandbox.Must("gcc -g main.c -lprofiler && CPUPROFILE=prof ./a.out");
  CHECK_THAT(sandbox.Must("pprof --text --lines a.out prof"),
             Contains("main.c:4") && !Contains("main.c:5") && !Contains("$x"));
  CHECK(std::regex_search(sandbox.Must("pprof --disasm=^main$ a.out prof"),
                          std::regex(R"( +\. +\d+ +[0-9a-f]+: bl .*<spin>\n)")));
}

// No whole leak check can run under the emulator. This is the part of one that differs most.
TEST_CASE("a thread's stack is found below a large static TLS", "[descriptor]") {
  const Sandbox sandbox;
  sandbox.Write("main.cc", R"(
    #include <pthread.h>
    #include <unistd.h>
    #include <cstdio>
    #include <thread>
    #include "lib/leak/thread_descriptor.h"
    using tally::leak::ThreadDescriptor;
    thread_local char large[1 << 20];
    void Look() {
      const auto* word = reinterpret_cast<const uintptr_t*>(pthread_self());
      while (*word != uintptr_t(word) - ThreadDescriptor::kTelltaleDistance) ++word;
      const auto found = ThreadDescriptor::FromTelltale(uintptr_t(word), {0, UINTPTR_MAX}).value();
      printf("%d %d %d %d", found.tid() == gettid(), found.stack().Contains(uintptr_t(&word)),
             found.stack().Contains(uintptr_t(large)),
             found.IsUnderstood() && !found.stack_is_programs());
    }
    int main() { return ThreadDescriptor::LearnLayout() ? std::thread(Look).join(), 0 : 1; })");
  CHECK(sandbox.Must("g++ -std=gnu++20 -I$TALLY_SOURCE main.cc "
                     "$TALLY_SOURCE/lib/leak/thread_descriptor.cc "
                     "$TALLY_BUILD/aarch64/objects/lib/.libs/libbase.a && ./a.out") == "1 1 1 1");
}

// The emulator gives the program its page size, but lets through what such a kernel would refuse.
TEST_CASE("system calls on memory keep to 64 KiB pages", "[pages]") {
  constexpr uint64_t kPage = 64 << 10;
  const Sandbox sandbox;
  sandbox.Must("g++ -std=c++20 -O1 -c $TALLY_SOURCE/tests/lib/alloc/programs/model.cc");
  WriteProgram(sandbox, "main.c", R"(
    int main(void) {
      for (int size = 1; size < 9 << 20; size *= 3) free(valloc(size)), free(calloc(size, 1));
      burn(0.05), printf("%d\n", getpagesize());
    })");
  const auto [command, output] = GENERATE(table<std::string, std::string>({
      {"g++ model.o -ltcmalloc && TCMALLOC_AGGRESSIVE_DECOMMIT=1 traced 1 1 20000", "ok\n"},
      {"gcc -fno-builtin main.c -ltcmalloc_debug -lprofiler" + kHooks +
           "&& TCMALLOC_PAGE_FENCE=1 CPUPROFILE=cpu HEAPPROFILE=heap traced",
       "65536\n"},
  }));
  CHECK(sandbox.Must("traced() { QEMU_STRACE=1 QEMU_LOG_FILENAME=calls ./a.out \"$@\"; }; " +
                     command) == output);
  std::istringstream calls(
      sandbox.Must(R"(grep -Eo '\b(madvise|mincore|mprotect|msync|munmap)\([^)]*\)' calls)"));
  const std::regex range(R"((\w+)\((\w+),(\w+))");
  for (std::string call; std::getline(calls, call);) {
    CAPTURE(call);
    std::smatch parts;
    REQUIRE(std::regex_search(call, parts, range));
    REQUIRE(std::stoull(parts[2], nullptr, 0) % kPage == 0);
    // Rounded up, the length would take in a neighbour's bytes.
    if (parts[1] == "madvise") REQUIRE(std::stoull(parts[3], nullptr, 0) % kPage == 0);
  }
}

}  // namespace
}  // namespace tally::test
