#include <dlfcn.h>
#include <fcntl.h>
#include <gperftools/heap-checker.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <memory_resource>
#include <string>
#include <thread>
#include <utility>

#include "../../heap/programs/scenario.h"

void* volatile kept[8];

FRAME void lose(size_t size) { Opaque(malloc(size)); }

// So that the program's own later frames have no stale copy of a pointer.
[[gnu::noinline]] static void WipeStack() {
  volatile char area[8192];
  for (volatile char& byte : area) byte = 0;
}

static void InEndedThread(void (*body)()) { std::thread(body).join(); }

static void AwaitEnd(const std::atomic<pid_t>& tid) {
  while (tid == 0 || syscall(SYS_tgkill, getpid(), tid.load(), 0) == 0) usleep(1000);
}

static void** Node(size_t size, void* next = nullptr) {
  return Opaque(new (calloc(1, size)) void*(next));
}

// With the argument "deny" or "kill", ptrace is forbidden as a sandbox would forbid it.
static void MaybeForbidPtrace() {
  if (argument[0] == '\0') return;
  const uint32_t verdict =
      argument[0] == 'k' ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM;
  sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, verdict), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program = {std::size(steps), steps};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

SCENARIO(clean) { std::printf("buffered"); }

SCENARIO(one_leak) {
  lose(400);
  std::printf("buffered");
  if (argument[0] != '\0') exit(7);
}

SCENARIO(many_stacks) {
  lose(1);
  lose(2);
  lose(3);
}

// What each mode makes of these is told by the bits of the total.
struct Global {
  Global() {
    if (getenv("WITH_GLOBAL") == nullptr) return;
    InEndedThread([] { lose(1); });
    // On this thread, malloc could leave a copy of the pointer where exit later has its frames.
    std::thread([this] { dropped = malloc(2); }).join();
  }
  ~Global() {
    dropped = nullptr;
    free(reinterpret_cast<void*>(-hidden));
  }
  void* volatile dropped = nullptr;
  uintptr_t hidden = 0;
} global;

SCENARIO(modes) {
  InEndedThread([] {
    lose(4);
    kept[0] = malloc(8);
    global.hidden = -reinterpret_cast<uintptr_t>(malloc(16));
  });
}

SCENARIO(exit_on_thread) {
  InEndedThread([] { global.dropped = malloc(2); });
  InEndedThread([] { exit(0); });
}

SCENARIO(shapes) {
  InEndedThread([] {
    Node(100, Node(1000, Node(1000)));
    void** ring = Node(10'000);
    *ring = Node(10'000, ring);
  });
}

SCENARIO(long_list) {
  for (int index = 0; index < 1'000'000; ++index) kept[0] = Node(8, kept[0]);
  InEndedThread([] {
    void* list = nullptr;
    for (int index = 0; index < 200'000; ++index) list = Node(16, list);
  });
}

SCENARIO(odd_pointers) {
  InEndedThread([] {
    kept[0] = static_cast<char*>(malloc(2000)) + 1024;
    kept[1] = static_cast<char*>(malloc(3000)) + 1025;
    kept[2] = static_cast<char*>(malloc(10)) + 10;
    kept[3] = malloc(0);
    kept[4] = new std::string[Opaque(0)];
    void* unaligned = malloc(500);
    std::memcpy(static_cast<char*>(kept[5] = calloc(1, 32)) + 3, &unaligned, sizeof unaligned);
  });
}

// The new block would inherit the old one's pointer.
SCENARIO(reused_block) {
  InEndedThread([] {
    free(Node(64, malloc(400)));
    kept[0] = malloc(64);
  });
}

SCENARIO(odd_memory) {
  InEndedThread([] {
    const size_t page = getpagesize();
    const auto map = [](size_t size, int flags, int file = -1) {
      void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file, 0);
      CHECK(start != MAP_FAILED);
      return static_cast<void**>(start);
    };
    kept[0] = new (valloc(3 * page)) void*(malloc(1));
    CHECK(mprotect(kept[0], page, PROT_NONE) == 0);
    void** sealed = map(page, MAP_PRIVATE | MAP_ANONYMOUS);
    *sealed = malloc(2);
    CHECK(mprotect(sealed, page, PROT_READ) == 0);
    *map(page, MAP_SHARED | MAP_ANONYMOUS) = malloc(4);
    map(size_t{8} << 30, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)[1 << 29] = malloc(8);
    const int file = open("short", O_RDWR | O_CREAT, 0600);
    CHECK(ftruncate(file, 8) == 0);
    *map(4 * page, MAP_SHARED, file) = malloc(16);  // Reading the other pages raises SIGBUS.
    static_cast<void**>(kept[1] = malloc(1 << 30))[1 << 26] = malloc(32);
    setenv("HOME", "/elsewhere", 1);
    lose(64);
  });
}

thread_local void* volatile in_tls;

SCENARIO(ended_threads) {
  static auto* keep_in_tls =
      reinterpret_cast<void (*)(size_t)>(dlsym(dlopen("./one.so", RTLD_NOW), "keep_in_tls"));
  static sem_t go;
  const auto body = [](void* argument) -> void* {
    void* volatile on_stack[] = {argument, malloc(10)};
    in_tls = malloc(100);
    keep_in_tls(1000);
    sem_wait(&go);
    return Opaque(on_stack) == nullptr ? argument : nullptr;
  };
  static pthread_t threads[3];
  static auto start = +body;
  InEndedThread([] {
    for (pthread_t& thread : threads) {
      pthread_attr_t attributes;
      pthread_attr_init(&attributes);
      if (&thread == threads) pthread_attr_setguardsize(&attributes, 0);
      pthread_create(&thread, &attributes, start, malloc(1));
    }
  });
  for (int index = 0; index < 3; ++index) sem_post(&go);
  for (pthread_t thread : threads) pthread_join(thread, nullptr);
}

SCENARIO(unjoined_thread) {
  HeapLeakChecker checker("unjoined");
  static std::atomic<pid_t> tid;
  pthread_t thread;
  pthread_create(
      &thread, nullptr, [](void*) { return tid = syscall(SYS_gettid), malloc(100); }, nullptr);
  AwaitEnd(tid);
  CHECK(checker.NoLeaks());
  void* result;
  pthread_join(thread, &result);
  free(result);
}

// glibc keeps each one's argument and result. Only the thread that awaits its join holds a block.
SCENARIO(ways_to_end) {
  static std::atomic<pid_t> tids[5];
  static pthread_t threads[5];
  static sem_t go;
  InEndedThread([] {
    const auto body = [](void* argument) -> void* {
      const size_t index = *static_cast<size_t*>(argument);
      if (index == 0) free(argument);
      void* volatile on_stack = malloc(100);
      sem_wait(&go);
      tids[index] = syscall(SYS_gettid);
      if (index == 4) pthread_exit(malloc(1000));
      return on_stack != nullptr ? malloc(1000) : nullptr;
    };
    for (size_t index = 0; index < 5; ++index) {
      pthread_attr_t attributes;
      pthread_attr_init(&attributes);
      if (index == 1) pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
      pthread_attr_setstacksize(&attributes, (1 << 20) + 1000 * index);
      pthread_attr_setguardsize(&attributes, 5000 * index);
      CHECK(pthread_create(&threads[index], &attributes, body, new size_t(index)) == 0);
    }
  });
  pthread_detach(threads[2]);
  for (int index = 0; index < 5; ++index) sem_post(&go);
  for (const auto& tid : tids) AwaitEnd(tid);
  pthread_detach(threads[3]);
  pthread_join(threads[4], nullptr);
}

// Once its thread is joined, the memory is the program's again.
SCENARIO(own_stack) {
  constexpr size_t kSize = 1 << 20;
  auto* stack = static_cast<void**>(
      mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, kSize);
  pthread_t thread;
  CHECK(pthread_create(&thread, &attributes, Opaque<void*>, nullptr) == 0);
  pthread_join(thread, nullptr);
  std::thread([&] { stack[100] = malloc(1); }).join();
  InEndedThread([] { lose(400); });
}

// A guard that the map does not show, between words that look like a part of a thread's descriptor.
SCENARIO(hidden_guard) {
  constexpr int kInstallGuard = 102;  // MADV_GUARD_INSTALL, of Linux 6.13.
  const size_t page = getpagesize();
  for (void* start :
       {mmap(nullptr, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        kept[0] = valloc(3 * page)}) {
    auto* words = static_cast<char**>(start);
    for (char** word = words; word < words + 3 * page / sizeof *word; ++word) {
      *word = reinterpret_cast<char*>(word) - 512;
    }
    madvise(static_cast<char*>(start) + page, page, kInstallGuard);
  }
  InEndedThread([] { lose(400); });
}

// As if a release had put something else where the stack's size or the guard's is.
SCENARIO(strange_descriptor) {
  static uintptr_t* size;
  InEndedThread([] {
    pthread_attr_t attributes;
    void* start;
    size_t bytes, guard;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &start, &bytes);
    pthread_attr_getguardsize(&attributes, &guard);
    pthread_attr_destroy(&attributes);
    for (size = reinterpret_cast<uintptr_t*>(pthread_self()); *size != bytes + guard;) ++size;
  });
  size[argument[0] == 'g' ? 1 : 0] = 1;
}

SCENARIO(main_thread_ends) {
  MaybeForbidPtrace();
  std::thread([main_thread = pthread_self()] {
    pthread_join(main_thread, nullptr);
    InEndedThread([] { lose(400); });
  }).detach();
  pthread_exit(nullptr);
}

// Threads that block every signal hold blocks in registers, move them about, or sleep.
SCENARIO(busy_threads) {
  MaybeForbidPtrace();
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  // Made first, so that it has no address of which the busy threads may hold an old copy.
  InEndedThread([] {
    kept[0] = malloc(400);
    WipeStack();
  });
  static std::atomic<int> ready;
  const auto start = [](void (*body)()) { std::thread(body).detach(); };
  start([] {
    void* block = malloc(1);
    WipeStack();
    for (++ready;;) block = Opaque(block);
  });
  start([] {
    void* block = Node(16, malloc(2));
    ++ready;
    for (size_t step = 0;; ++step) block = Opaque(realloc(block, 8 + step * 7919 % 400'000));
  });
  start([] {
    for (++ready;;) InEndedThread([] { free(Opaque(malloc(4))); });
  });
  start([] {
    void* volatile block = malloc(8);
    ++ready;
    poll(nullptr, 0, 1'000'000);
    CHECK(block == nullptr);  // The check must not wake it.
  });
  start([] {
    static ucontext_t home, fiber;
    void* volatile left_behind = malloc(16);
    getcontext(&fiber);
    fiber.uc_stack = {malloc(65536), 0, 65536};
    makecontext(
        &fiber,
        [] {
          void* volatile block = malloc(32);
          for (++ready; block != nullptr;) pause();
        },
        0);
    swapcontext(&home, &fiber);
    free(left_behind);
  });
  while (ready < 5) usleep(1000);
  usleep(50'000);
  for (int round = 0; round < 20; ++round) CHECK(HeapLeakChecker::NoGlobalLeaks());
  kept[0] = nullptr;
}

// Each check meets threads that the last one has only just let go.
SCENARIO(checks_in_a_row) {
  MaybeForbidPtrace();
  static std::atomic<int> ready;
  constexpr int kThreads = 8;
  for (int made = 0; made < kThreads; ++made) {
    std::thread([] {
      ++ready;
      CHECK(poll(nullptr, 0, 1'000'000) == 0);
    }).detach();
  }
  while (ready < kThreads) usleep(1000);
  usleep(50'000);
  for (int round = 0; round < 200; ++round) CHECK(HeapLeakChecker::NoGlobalLeaks());
}

SCENARIO(unstoppable_thread) {
  MaybeForbidPtrace();
  static std::atomic<bool> ready;
  std::thread([] {
    const uint64_t all = ~uint64_t{0};
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, nullptr, sizeof all);
    for (ready = true;;) pause();
  }).detach();
  while (!ready) usleep(1000);
}

// A sample leaves the thread's registers on the CPU profiler's signal stack.
SCENARIO(sampled_thread) {
  InEndedThread([] {
    void* block = malloc(400);
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) block = Opaque(block);
  });
}

SCENARIO(forked) {
  kept[0] = malloc(1);
  if (fork() == 0) {
    lose(400);
    exit(0);
  }
  int status = 1;
  wait(&status);
  CHECK(status == 0);
}

SCENARIO(regions) {
  CHECK(HeapLeakChecker::IsActive() && HeapLeakChecker::GlobalChecker() == nullptr);
  lose(1);
  WipeStack();
  HeapLeakChecker outer("outer");
  CHECK(outer.NoLeaks() && outer.BytesLeaked() == 0);
  lose(10);
  WipeStack();
  for (int round = 0; round < atoi(argument); ++round) CHECK(HeapLeakChecker("passing").NoLeaks());
  HeapLeakChecker inner("in/ner");
  static HiddenPointer<void> hidden(nullptr);
  InEndedThread([] { hidden = HiddenPointer<void>(malloc(100)); });
  for (int round = 0; round < 3; ++round) {
    CHECK(!inner.SameHeap() && inner.BytesLeaked() == 100 && inner.ObjectsLeaked() == 1);
    CHECK(!outer.NoLeaks() && outer.BytesLeaked() == 110 && outer.ObjectsLeaked() == 2);
  }
  free(hidden.get());
  CHECK(inner.NoLeaks() && HeapLeakChecker::NoGlobalLeaks());
}

SCENARIO(inactive) {
  HeapLeakChecker checker("idle");
  lose(10);
  HeapLeakChecker::UnIgnoreObject(HeapLeakChecker::IgnoreObject(malloc(1)));
  CHECK(!HeapLeakChecker::IsActive() && checker.NoLeaks() && checker.BytesLeaked() == 0);
}

SCENARIO(never_checked) { const HeapLeakChecker checker("forgotten"); }
SCENARIO(never_ignored) { HeapLeakChecker::UnIgnoreObject(malloc(1)); }

SCENARIO(excuses) {
  InEndedThread([] {
    void** disabled;
    {
      const HeapLeakChecker::Disabler outer;
      { const HeapLeakChecker::Disabler inner; }
      disabled = Node(8);
      InEndedThread([] { lose(100); });
    }
    *disabled = malloc(1);
    HeapLeakChecker::IgnoreObject(Node(5000, malloc(2)) + 600);
    HeapLeakChecker::UnIgnoreObject(HeapLeakChecker::IgnoreObject(malloc(200)));
  });
}

SCENARIO(cancelled) {
  InEndedThread([] { lose(400); });
  HeapLeakChecker* whole = HeapLeakChecker::GlobalChecker();
  CHECK(!HeapLeakChecker::NoGlobalLeaks() && whole->BytesLeaked() == 400 && !whole->NoLeaks());
  HeapLeakChecker::CancelGlobalCheck();
}

static HiddenPointer<void> for_cleanup(nullptr);
static void Say(const char* text) {
  if (for_cleanup.get() != nullptr) std::fputs(text, stdout);
}
REGISTER_HEAPCHECK_CLEANUP(first, Say("first "))
REGISTER_HEAPCHECK_CLEANUP(second, Say("second"); free(for_cleanup.get()))

SCENARIO(cleanups) {
  InEndedThread([] { for_cleanup = HiddenPointer<void>(malloc(400)); });
}

// Each keeps its blocks only by pointers that lie far inside them.
SCENARIO(inner_pointers) {
  struct First {
    char bytes[5000];
  };
  struct Second {
    int number;
  };
  struct Both : First, Second {};
  InEndedThread([] {
    auto* arena = new std::pmr::monotonic_buffer_resource;
    for (int count = 0; count < 50; ++count) Opaque(arena->allocate(30'000));
    kept[0] = arena;
    kept[1] = static_cast<Second*>(new Both);
  });
}

SCENARIO(sparse_memory) {
  InEndedThread([] {
    constexpr size_t kWords = (size_t{200} << 30) / sizeof(void*);
    auto* words = static_cast<void**>(mmap(nullptr, kWords * sizeof(void*), PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    CHECK(words != MAP_FAILED);
    for (const size_t index : {size_t{0}, kWords / 3, kWords - 1}) words[index] = malloc(10);
    auto* table = static_cast<void**>(kept[0] = calloc(1 << 27, sizeof(void*)));
    for (const size_t index : {70'000, 99'999'999, (1 << 27) - 1}) table[index] = malloc(10);
    Opaque(malloc(400));
  });
}

// One table keeps every other block, and the rest are lost. Prints how many those are.
SCENARIO(exhausted) {
  InEndedThread([] {
    constexpr size_t kMost = 3'000'000;
    auto* table = static_cast<void**>(kept[0] = calloc(kMost, sizeof(void*)));
    size_t count = 0;
    while (count < kMost && (table[count] = malloc(16)) && Opaque(malloc(16))) ++count;
    CHECK(count < kMost);
    while (mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED &&
           argument[0] != '\0') {
    }
    dprintf(STDOUT_FILENO, "%zu", count);
  });
}
