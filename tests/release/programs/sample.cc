// The program behind the stored profiles. Its calls and blocks are the same in every run.
#include <gperftools/malloc_extension.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#define NOINLINE __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))

volatile long sink;
void* volatile kept[3];

INLINE void Token() { sink = 1; }

NOINLINE void Parse() {
  for (int token = 0; token < 10; ++token) Token();
}

NOINLINE void Spin() {
  for (long turn = 0; turn < 400000000; ++turn) sink = turn;
}

NOINLINE void Wait() { usleep(200000); }
NOINLINE void Fail() { throw 1; }
INLINE void Attempt() { Fail(); }
NOINLINE void Recover() { sink = 2; }

NOINLINE void Keep() {
  for (void* volatile& block : kept) block = malloc(1 << 20);
}

NOINLINE void Lose() {
  sink = reinterpret_cast<long>(malloc(400));
  sink = 3;
}

void* Work(void*) {
  pthread_setname_np(pthread_self(), "worker");
  Spin();
  Lose();
  return nullptr;
}

int main() {
  pthread_t worker;
  pthread_create(&worker, nullptr, Work, nullptr);
  pthread_join(worker, nullptr);
  for (int line = 0; line < 100; ++line) Parse();
  Wait();
  try {
    Attempt();
  } catch (int) {
    Recover();
  }
  Keep();
#ifdef PRINT_HEAP
  std::string text;
  if (getenv("TCMALLOC_SAMPLE_PARAMETER") != nullptr) {
    MallocExtension::instance()->GetHeapSample(&text);
  } else {
    MallocExtension::instance()->GetHeapGrowthStacks(&text);
  }
  fputs(text.c_str(), stdout);
#endif
}
