#include <alloca.h>
#include <dlfcn.h>
#include <gperftools/heap-profiler.h>
#include <gperftools/stacktrace.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "scenario.h"

#define SITE(name) \
  FRAME void* name(size_t size) { return Opaque(malloc(size)); }
SITE(first_site)
SITE(second_site)
SITE(third_site)

constexpr size_t kMegabyte = 1 << 20;

static void Print(const std::string& text) { std::fputs(text.c_str(), stdout); }

SCENARIO(api) {
  const auto profile_is_empty = [] {
    char* text = GetHeapProfile();
    const bool empty = text[0] == '\0';
    free(text);
    return empty;
  };
  CHECK(!IsHeapProfilerRunning() && profile_is_empty());
  HeapProfilerDump("idle");
  void* older = first_site(111);
  HeapProfilerStart("one");
  HeapProfilerStart("ignored");
  CHECK(IsHeapProfilerRunning() && !profile_is_empty());
  free(older);
  void* earlier = first_site(222);
  HeapProfilerDump("my reason");
  HeapProfilerStop();
  CHECK(!IsHeapProfilerRunning() && profile_is_empty());

  HeapProfilerStart("two");
  free(earlier);
  second_site(333);
  CHECK(chdir("/") == 0);
}

SCENARIO(steps) {
  for (int step = 0; step < 10; ++step) first_site(kMegabyte);
  for (int step = 0; step < 10; ++step) free(second_site(kMegabyte));
}

SCENARIO(slow) {
  free(first_site(1));
  usleep(1'100'000);
  free(first_site(1));
}

SCENARIO(signalled) {
  first_site(1234);
  raise(SIGUSR1);
  CHECK(access("hp.0001.heap", F_OK) == 0);
}

// The handler lands inside the profiler's own locks, and at last exits from there.
SCENARIO(signal_storm) {
  for (int index = 0; index < 2; ++index) {
    std::thread([] {
      for (;;) free(first_site(100));
    }).detach();
  }
  signal(SIGVTALRM, [](int) {
    static std::atomic<int> count;
    HeapProfilerDump("timer");
    if (++count == 40) exit(0);
  });
  const itimerval often = {{0, 1000}, {0, 1000}};
  setitimer(ITIMER_VIRTUAL, &often, nullptr);
  for (;;) pause();
}

// Each thread's blocks are all in use at one moment, between two lower hills.
SCENARIO(peak) {
  const int count = atoi(argument);
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, count);
  const auto hill = [&](void* (*site)(size_t), int blocks) {
    void* last = nullptr;
    for (int index = 0; index < blocks / count; ++index) last = new (site(100)) void*(last);
    pthread_barrier_wait(&barrier);
    while (last != nullptr) free(std::exchange(last, *static_cast<void**>(last)));
    pthread_barrier_wait(&barrier);
  };
  std::vector<std::thread> threads;
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([&] {
      hill(first_site, 150'000);
      hill(second_site, 200'000);
      hill(third_site, 190'000);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

SCENARIO(family) {
  first_site(1000);
  HeapProfilerDump("parent");
  const pid_t child = fork();
  if (child == 0) {
    second_site(2000);
    exit(0);
  }
  waitpid(child, nullptr, 0);
  const pid_t stranger = fork();
  if (stranger == 0) execl("./heap", "heap", "steps", nullptr);
  waitpid(stranger, nullptr, 0);
  std::printf("%d %d", child, stranger);
}

SCENARIO(plugins) {
  void* first_address = nullptr;
  for (const auto& [path, size] : {std::pair{"./one.so", 100}, {"./two.so", 20}, {"./one.so", 3}}) {
    void* library = dlopen(path, RTLD_NOW);
    void* allocate = dlsym(library, "allocate");
    if (first_address == nullptr) first_address = allocate;
    if (allocate != first_address) std::puts("moved");
    reinterpret_cast<void* (*)(size_t)>(allocate)(size);
    dlclose(library);
  }
}

FRAME void descend(int depth) {
  if (depth == 0) {
    first_site(777);
  } else {
    descend(depth - 1);
  }
  asm volatile("");
}

SCENARIO(deep) { descend(atoi(argument)); }

SCENARIO(unusual_frames) {
  signal(SIGUSR2, [](int) { Opaque(first_site(10)); });
  static ucontext_t home, fiber;
  static char stack[16384];
  for (int round = 0; round < 3; ++round) {
    raise(SIGUSR2);
    getcontext(&fiber);
    fiber.uc_stack = {stack, 0, sizeof stack};
    fiber.uc_link = &home;
    makecontext(
        &fiber, [] { Opaque(second_site(200)); }, 0);
    swapcontext(&home, &fiber);
  }
}

// Random paths through frames of equal, different and varying sizes. The profile must have the
// stacks that a plain walk sees.
namespace maze {

using Stack = std::vector<void*>;
thread_local std::minstd_rand random;
thread_local Stack* seen;

void Step(int depth);

template <int kKind>
[[gnu::noinline]] void Room(int depth) {
  char fixed[kKind / 2 * 16 + 1];
  Opaque(&fixed);
  if (kKind >= 4) Opaque(alloca(random() % 3 * 16));
  Step(depth - 1);
  asm volatile("" : : "i"(kKind));
}

[[gnu::noinline]] void Step(int depth) {
  static constexpr void (*kRooms[])(int) = {Room<0>, Room<1>, Room<2>, Room<3>, Room<4>, Room<5>};
  if (depth > 0) {
    kRooms[random() % 6](depth);
  } else {
    seen->resize(GetStackTrace(seen->data(), 64, 1));
    free(Opaque(malloc(4321)));
  }
  asm volatile("");
}

}  // namespace maze

// Prints, as a dump has them, each stack's count and its frames but the innermost.
SCENARIO(random_stacks) {
  std::map<maze::Stack, int> counts[2];
  std::vector<std::thread> threads;
  for (auto& own : counts) {
    threads.emplace_back([&own, seed = threads.size() + 1] {
      maze::random.seed(seed);
      for (int round = 0; round < 30'000; ++round) {
        maze::Stack stack(64);
        maze::seen = &stack;
        maze::Step(maze::random() % 7);
        ++own[stack];
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const auto& [stack, count] : counts[1]) counts[0][stack] += count;
  for (const auto& [stack, count] : counts[0]) {
    std::printf("%d", count);
    for (void* frame : stack) std::printf(" %p", frame);
    std::puts("");
  }
}

// Each thread frees what another allocated.
SCENARIO(thousand_threads) {
  static void* blocks[1000][10];
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 1000);
  std::vector<std::thread> threads;
  for (int index = 0; index < 1000; ++index) {
    threads.emplace_back([&barrier, index] {
      for (void*& block : blocks[index]) block = first_site(24);
      for (int spin = 0; spin < 500'000; ++spin) Opaque(spin);
      pthread_barrier_wait(&barrier);
      for (int other = 1; other < 10; ++other) free(blocks[999 - index][other]);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// Three sites keep 64 MB each, in blocks of very different sizes and in step with one another.
SCENARIO(sample) {
  for (size_t step = 0; step < 64 * kMegabyte; step += 64) {
    first_site(64);
    if (step % 4096 == 0) second_site(4096);
    if (step % kMegabyte == 0) third_site(kMegabyte);
    free(Opaque(realloc(Opaque(malloc(100)), 200)));
  }
  std::string text;
  std::thread([&] { MallocExtension::instance()->GetHeapSample(&text); }).join();
  Print(text);
}

SCENARIO(growth) {
  first_site(50 * kMegabyte);
  std::string text;
  MallocExtension::instance()->GetHeapGrowthStacks(&text);
  Print(text);
}

SCENARIO(temporaries) {
  for (int round = 0; round < 1000; ++round) free(first_site(10));
  for (int round = 0; round < 100; ++round) {
    void* older = third_site(10);
    void* newer = second_site(10);
    free(older);
    free(newer);
  }
  for (int round = 0; round < 10; ++round) Opaque(realloc(first_site(10), 5000));

  static std::atomic<void*> handed;
  std::thread other([] {
    while (handed == nullptr) std::this_thread::yield();
    free(handed);
  });
  handed = third_site(10);
  other.join();
}

SCENARIO(sizes) {
  for (size_t size = 0; size < Opaque(34); ++size) free(first_site(size));
  for (int round = 0; round < Opaque(2); ++round) {
    void* block = second_site(Opaque(round) == 0 ? 1024 : kMegabyte + 1);
    free(Opaque(round) == 0 ? block : nullptr);
  }
}

#define MAPPING(name)                                                                         \
  FRAME char* name(size_t bytes, char* at = nullptr) {                                        \
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (at != nullptr ? MAP_FIXED : 0);          \
    return Opaque(static_cast<char*>(mmap(at, bytes, PROT_READ | PROT_WRITE, flags, -1, 0))); \
  }
MAPPING(first_mapping)
MAPPING(cut_mapping)
MAPPING(fixed_mapping)
FRAME void* grown_mapping(void* start, size_t bytes, size_t new_bytes) {
  return Opaque(mremap(start, bytes, new_bytes, MREMAP_MAYMOVE));
}
FRAME void* moved_break(int bytes) { return Opaque(sbrk(bytes)); }

SCENARIO(mappings) {
  const size_t page = getpagesize();
  char* cut = cut_mapping(100 * page - 1);
  fixed_mapping(2 * page, cut + 10 * page);
  CHECK(munmap(cut, 3 * page) == 0 && munmap(cut + 50 * page, 5 * page) == 0);
  CHECK(munmap(cut + 20 * page + 1, page) == -1 && errno == EINVAL);
  CHECK(first_mapping(0) == MAP_FAILED);
  CHECK(grown_mapping(first_mapping(20 * page), 20 * page, 50 * page) != MAP_FAILED);
  moved_break(5000);
  moved_break(-2000);
  first_site(50 * kMegabyte);
}

SCENARIO(racing_mappings) {
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([] {
      for (int round = 0; round < 2000; ++round) munmap(first_mapping(1), 1);
      first_mapping(1);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

SCENARIO(ended) {
  first_site(5 * kMegabyte);
  raise(atoi(argument));
}

FRAME void on_small_fiber() {
  first_site(100);
  second_site(200 * kMegabyte);
}

SCENARIO(small_fiber) {
  static ucontext_t host, fiber;
  char* guard = first_mapping(2 * 65536);
  mprotect(guard, 65536, PROT_NONE);
  getcontext(&fiber);
  fiber.uc_stack = {guard + 65536, 0, 4096};
  fiber.uc_link = &host;
  makecontext(&fiber, on_small_fiber, 0);
  swapcontext(&host, &fiber);
  std::string text;
  MallocExtension::instance()->GetHeapGrowthStacks(&text);
  Print(text);
}
