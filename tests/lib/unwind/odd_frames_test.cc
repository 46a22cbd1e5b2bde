// Stacks through assembly, generated code, and code without unwind data.
#include <csignal>

#include "lib/unwind/stack_trace.h"
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

const std::string kPrograms = " -I$TALLY_SOURCE/tests/lib/unwind/programs ";

constexpr int64_t kSamplersOwnStack = 512;

// Runs a program that uses stepper.h.
void CheckEveryStep(const Sandbox& sandbox) {
  const Result result = sandbox.Run("./a.out");
  CAPTURE(result.out, result.err);
  REQUIRE(result.status == 0);
  const auto numbers = NumbersIn(result.out);
  REQUIRE(!numbers.empty());
  for (size_t index = 0; index < numbers.size(); index += 4) {
    CHECK(numbers.at(index) > 20);
    CHECK(numbers.at(index + 1) == 0);
    CHECK(numbers.at(index + 2) == 0);
    CHECK(numbers.at(index + 3) < static_cast<int64_t>(kRoomForCapture) - kSamplersOwnStack);
  }
}

TEST_CASE("stacks are right at every instruction of odd assembly", "[unwind][steps]") {
  const Sandbox sandbox;
  sandbox.Must(
      "gcc -O1 -mno-red-zone $TALLY_SOURCE/tests/lib/unwind/programs/odd_frames.c "
      "-Wl,-z,lazy -lprofiler -ldl");
  CheckEveryStep(sandbox);
}

TEST_CASE("stacks are right at every instruction without unwind data", "[unwind][steps]") {
  const std::string compiler =
      GENERATE("gcc -O0", "gcc -O2 -fno-omit-frame-pointer", "clang -O2 -fomit-frame-pointer");
  CAPTURE(compiler);
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c", R"(
    #include <alloca.h>
    #include "stepper.h"
    NOINLINE int choose(int which) {
      switch (which) {
        case 0: KEEP(1); return 7;
        case 1: leaf(); return 3;
        case 2: KEEP(2); return 9;
        case 3: KEEP(alloca(which * 8)); return 1;
        case 4: KEEP(4); return 0;
      }
      abort();
    }
    int order(const void *a, const void *b) { return choose(*(int *)a) - choose(*(int *)b); }
    void sort(void) {
      _Alignas(64) int numbers[] = {0, 1, 2, 3, 4};
      qsort(numbers, 5, sizeof *numbers, order); KEEP(numbers);
    }
    int main(void) { sort(), step_through(sort); })");
  sandbox.Must(compiler + kPrograms + "-fno-asynchronous-unwind-tables main.c -lprofiler -ldl");
  CheckEveryStep(sandbox);
}

TEST_CASE("samples in OpenSSL's assembly keep their callers", "[unwind][openssl]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    #include <openssl/evp.h>
    static unsigned char in[1 << 20], out[1 << 20];
    NOINLINE void encipher(const EVP_CIPHER *kind) {
      int size;
      EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
      EVP_EncryptInit_ex(cipher, kind, 0, in, in);
      FOR_CPU_SECONDS(0.1) EVP_EncryptUpdate(cipher, out, &size, in, sizeof in);
    }
    NOINLINE void digest(const EVP_MD *kind) { FOR_CPU_SECONDS(0.1) EVP_Digest(in, sizeof in, out, 0, kind, 0); }
    int main(void) {
      encipher(EVP_aes_128_gcm()), encipher(EVP_chacha20_poly1305());
      digest(EVP_sha1()), digest(EVP_sha256()), digest(EVP_sha512());
    })",
               "-O1 -lcrypto");
  sandbox.Must("CPUPROFILE=prof CPUPROFILE_FREQUENCY=250 ./a.out");
  const Report report(sandbox, "a.out prof");
  const int64_t sampled = report.total - report.Flat("[unsampled CPU time]");
  CHECK(sampled > 0);
  CHECK(report.Cum("main") >= 0.95 * sampled);
}

// No function here returns, so the code tells nothing.
TEST_CASE("frame pointers lead through code without unwind data", "[unwind]") {
  const std::string flags = GENERATE("-O0", "-O2", "-O2 -static");
  CAPTURE(flags);
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c", R"(
    static void *expected[3], *found[8];
    NOINLINE void inner(void) {
      expected[0] = __builtin_return_address(0);
      REQUIRE(ProfilerGetStackTrace(found, 8, 1, NULL) > 3);
      for (;;) raise(memcmp(found, expected, sizeof expected) == 0 ? SIGTERM : SIGKILL);
    }
    static void (*volatile indirect)(void) = inner;
    NOINLINE void outer(void) { for (expected[1] = __builtin_return_address(0);;) indirect(); }
    int main(void) { expected[2] = __builtin_return_address(0), outer(); })");
  sandbox.Must("gcc -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-omit-frame-pointer " +
               flags + " main.c -lprofiler");
  CHECK(sandbox.Run("./a.out").status == 128 + SIGTERM);
}

TEST_CASE("a frame pointer from further out does not name a caller", "[unwind]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "bare.c", R"(
    static void *found[8];
    void bare(void) { for (;;) printf("%d\n", ProfilerGetStackTrace(found, 8, 0, NULL)), fflush(stdout), raise(SIGKILL); })");
  BuildProgram(sandbox, R"(
    void bare(void);
    NOINLINE void framed(void) { bare(); KEEP(0); }
    int main(void) { framed(); KEEP(0); })",
               "-fno-omit-frame-pointer $(gcc -c -O2 -fomit-frame-pointer -fno-unwind-tables "
               "-fno-asynchronous-unwind-tables bare.c && echo bare.o)");
  CHECK(sandbox.Run("./a.out").out == "1\n");
}

TEST_CASE("heap stacks lead through code without unwind data", "[unwind]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c", R"(
    NOINLINE void take(int size) { KEEP(malloc(size)); }
    NOINLINE void first(void) { take(1000); KEEP(0); }
    NOINLINE void second(void) { take(3000); KEEP(0); }
    int main(void) { for (int i = 0; i < 10; i++) first(), second(); })");
  sandbox.Must(
      "gcc -O2 -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-omit-frame-pointer "
      "main.c -ltcmalloc && HEAPPROFILE=heap ./a.out");
  const Report report(sandbox, "a.out heap.0001.heap");
  CHECK(report.Cum("first") == 10'000);
  CHECK(report.Cum("second") == 30'000);
  CHECK(report.Cum("main") == 40'000);
}

}  // namespace
}  // namespace tally::test
