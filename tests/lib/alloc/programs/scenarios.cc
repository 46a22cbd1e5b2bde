// scenarios NAME: puts the allocator in one situation. Prints "ok", or what went wrong.
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <numeric>
#include <random>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "check.h"

namespace {

constexpr size_t kMegabyte = 1 << 20;

size_t Statistic(const char* format) {
  size_t pages = 0;
  FILE* file = std::fopen("/proc/self/statm", "r");
  CHECK(file != nullptr && std::fscanf(file, format, &pages) == 1);
  std::fclose(file);
  return pages * getpagesize();
}
size_t MappedBytes() { return Statistic("%zu"); }
size_t ResidentBytes() { return Statistic("%*u %zu"); }

char* Filled(size_t size) {
  void* block = Opaque(malloc(size));
  CHECK(block != nullptr);
  return Opaque(static_cast<char*>(std::memset(block, 1, size)));
}

std::vector<char*> FilledBlocks(size_t size, size_t total) {
  std::vector<char*> blocks(total / size);
  for (char*& block : blocks) block = Filled(size);
  return blocks;
}

void FreeAll(const std::vector<char*>& blocks) {
  for (char* block : blocks) free(block);
}

void UseManySizes() {
  char* blocks[18];
  for (size_t index = 0; index < std::size(blocks); ++index) blocks[index] = Filled(4 << index);
  for (char* block : blocks) free(block);
}

// Runs before libc's constructors, and so installs fork handlers that run inside the allocator's.
void BeforeLibc() {
  UseManySizes();
  pthread_atfork(UseManySizes, UseManySizes, UseManySizes);
}
[[gnu::used, gnu::section(".preinit_array")]] void (*const before_libc)() = BeforeLibc;

void Fork() {
  std::atomic<bool> finished = false;
  std::vector<std::thread> threads(3);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      while (!finished) std::thread(UseManySizes).join();
    });
  }
  for (int round = 0; round < 100; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      std::thread(UseManySizes).join();
      MallocExtension::instance()->ReleaseFreeMemory();
      _exit(Property("tcmalloc.impl.thread_cache_count") == 1 ? 0 : 1);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  finished = true;
  for (std::thread& thread : threads) thread.join();
}

pthread_key_t key;

// Sets the key again, so that it runs in every round of destructors.
void AllocateInDestructor(void* value) {
  UseManySizes();
  pthread_setspecific(key, value);
}

void ThreadDestructors() {
  CHECK(pthread_key_create(&key, AllocateInDestructor) == 0);
  const auto run = [] { std::thread(pthread_setspecific, key, &key).join(); };
  run();
  const size_t before = BytesInUse();
  for (int round = 0; round < 200; ++round) run();
  CHECK(BytesInUse() == before && Property("tcmalloc.impl.thread_cache_count") == 1);
}

// Each thread leaves one block in a hundred behind, so no span becomes empty.
void EndedThreads() {
  for (int round = 0; round < 20; ++round) {
    std::thread([] {
      const std::vector<char*> blocks = FilledBlocks(200, 20 * kMegabyte);
      for (size_t index = 0; index < blocks.size(); ++index) {
        if (index % 100 != 0) free(blocks[index]);
      }
    }).join();
  }
  const size_t heap = Property("generic.heap_size");
  CHECK(heap < 40 * kMegabyte);
  FilledBlocks(200, 15 * kMegabyte);
  CHECK(Property("generic.heap_size") == heap);
}

// Allocates until that fails, frees it all, and returns how much there was.
size_t Exhaust(size_t size) {
  void* chain = nullptr;
  size_t total = 0;
  for (; void* block = malloc(size); total += size) {
    *static_cast<void**>(block) = chain;
    chain = block;
  }
  CHECK(errno == ENOMEM);
  try {
    Opaque(operator new(size));
    CHECK(false);
  } catch (const std::bad_alloc&) {
    while (chain != nullptr) free(std::exchange(chain, *static_cast<void**>(chain)));
  }
  return total;
}

// For a limit of 200 MB on the heap or the address space.
void Exhaustion() {
  for (const size_t size : {100, 5000, 3 << 20, 100'000, 50 << 20, 64}) {
    const size_t total = Exhaust(size);
    CHECK(total >= 100 * kMegabyte && total <= 200 * kMegabyte);
  }
  std::thread(UseManySizes).join();
}

// The free space is there, but in pieces.
void FragmentedAddressSpace() {
  std::vector<char*> blocks(16);
  for (char*& block : blocks) block = Filled(10 * kMegabyte);
  for (size_t index = 0; index < blocks.size(); ++index) {
    if (index % 4 != 0) free(blocks[index]);
  }
  free(Filled(100 * kMegabyte));
}

// True if a hundred calls a second bring the resident size down in time.
bool ShrinksWithin(int seconds, size_t target) {
  for (int step = 0; step < 10 * seconds; ++step) {
    if (ResidentBytes() < target) return true;
    for (int call = 0; call < 10; ++call) {
      free(Opaque(malloc(16)));
      usleep(10'000);
    }
  }
  return false;
}

void ReleaseUnasked() {
  std::vector<char*> blocks = FilledBlocks(100, 100 * kMegabyte);
  std::shuffle(blocks.begin(), blocks.end(), std::mt19937(1));  // Cached blocks then pin spans.
  FreeAll(blocks);
  FreeAll(FilledBlocks(10 * kMegabyte, 100 * kMegabyte));
  CHECK(ShrinksWithin(5, 30 * kMegabyte));
}

void ReleaseOnlyWhenAsked() {
  FreeAll(FilledBlocks(kMegabyte, 100 * kMegabyte));
  CHECK(!ShrinksWithin(3, 100 * kMegabyte));
  MallocExtension::instance()->ReleaseFreeMemory();
  CHECK(ResidentBytes() < 20 * kMegabyte);
}

void ReleaseAtOnce() {
  FreeAll(FilledBlocks(5000, 100 * kMegabyte));
  CHECK(ResidentBytes() < 20 * kMegabyte);
}

void ReleaseNever() {
  FreeAll(FilledBlocks(kMegabyte, 100 * kMegabyte));
  MallocExtension::instance()->ReleaseFreeMemory();
  CHECK(ResidentBytes() > 100 * kMegabyte);
}

void CheckZeroed(size_t size) {
  const auto* block = static_cast<char*>(Opaque(calloc(size, 1)));
  CHECK(std::count(block, block + size, 0) == static_cast<ptrdiff_t>(size));
}

void Alignments() {
  for (size_t alignment = 16; alignment <= kMegabyte; alignment *= 2) {
    for (int round = 0; round < 8; ++round) {
      Filled(300 << 10);  // Five pages, so that the next span begins on another boundary.
      void* const cached[] = {Filled(alignment), Filled(alignment)};
      for (void* block : cached) free(block);
      CHECK(reinterpret_cast<uintptr_t>(Opaque(memalign(alignment, 100))) % alignment == 0);
      Filled(alignment);
    }
  }
}

void Calloc() {
  free(Opaque(calloc(500, kMegabyte)));
  Opaque(calloc(500, kMegabyte));
  CHECK(ResidentBytes() < 20 * kMegabyte);

  free(Filled(4 * kMegabyte));
  CheckZeroed(6 * kMegabyte);

  // The kernel refuses to discard locked pages, so they are not zero afterwards.
  char* locked = Filled(kMegabyte);
  CHECK(mlock(locked, 4096) == 0);
  free(locked);
  MallocExtension::instance()->ReleaseFreeMemory();
  CheckZeroed(kMegabyte);
}

void ReallocInPlace() {
  char* block = Filled(3 * kMegabyte);
  const auto address = reinterpret_cast<uintptr_t>(block);
  const size_t others = BytesInUse() - 3 * kMegabyte;
  for (const size_t megabytes : {4, 30, 1000, 2}) {
    block = static_cast<char*>(realloc(block, megabytes * kMegabyte));
    CHECK(reinterpret_cast<uintptr_t>(block) == address && block[2 * kMegabyte - 1] == 1);
    CHECK(BytesInUse() == others + megabytes * kMegabyte);
  }
  free(block);
}

// Few of them may have a page to themselves.
void ManyGrowingBlocks() {
  const size_t before = BytesInUse();
  for (int count = 0; count < 2000; ++count) Opaque(realloc(Filled(8000), 10'000));
  CHECK(BytesInUse() - before < 2000 * 15'000);
}

// Such as fibers' stacks, or buffers for the worst case. Huge pages would make them all resident.
void BarelyUsedBlocks() {
  for (const size_t size : {kMegabyte / 2, 8 * kMegabyte}) {
    for (int count = 0; count < 200; ++count) {
      char* block = Opaque(static_cast<char*>(malloc(size)));
      block[0] = block[size - 1] = 1;
      Opaque(block);
    }
  }
  CHECK(ResidentBytes() < 20 * kMegabyte);
}

void Trim() {
  const size_t mapped = MappedBytes();
  FreeAll(FilledBlocks(1000, 200 * kMegabyte));
  CHECK(malloc_trim(0) == 1 && ResidentBytes() < 50 * kMegabyte);
  CHECK(MappedBytes() < mapped + 50 * kMegabyte);
  CHECK(Property("tcmalloc.pageheap_unmapped_bytes") > 190 * kMegabyte);
}

// Each word holds its number, and a block behind keeps it from growing in place.
void MoveByRealloc(size_t megabytes, void (*prepare)(char* block)) {
  Filled(5 * kMegabyte / 4);
  const size_t count = megabytes * kMegabyte / sizeof(size_t) - 1;
  auto* words = static_cast<size_t*>(malloc(count * sizeof(size_t)));
  std::iota(words, words + count, 0);
  Filled(40 * kMegabyte);
  prepare(reinterpret_cast<char*>(words));
  const auto old_address = reinterpret_cast<uintptr_t>(words);
  words = static_cast<size_t*>(realloc(words, (megabytes + 100) * kMegabyte));
  CHECK(reinterpret_cast<uintptr_t>(words) != old_address);
  for (size_t index = 0; index < count; ++index) CHECK(words[index] == index);
  Opaque(std::memset(words, 1, (megabytes + 100) * kMegabyte));
}

void CheckPeakBelow(size_t megabytes) {
  rusage usage;
  CHECK(getrusage(RUSAGE_SELF, &usage) == 0 &&
        usage.ru_maxrss / 1024 < static_cast<long>(megabytes));
}

void ReallocHuge() {
  MoveByRealloc(400, [](char*) {});
  CheckPeakBelow(600);
  CheckZeroed(300 * kMegabyte);
}

void ReallocHugeInPieces() {
  MoveByRealloc(100, [](char* block) {
    CHECK(mlock(block + 10 * kMegabyte, 4096) == 0);
    CHECK(madvise(block + 61 * kMegabyte, kMegabyte, MADV_DONTDUMP) == 0);
  });
  CheckPeakBelow(275);
}

// Under `always`, glibc's tables get huge pages too.
bool SystemForcesHugePages() {
  std::string first_word;
  std::ifstream("/sys/kernel/mm/transparent_hugepage/enabled") >> first_word;
  return first_word == "[always]";
}

void SparseTables() {
  constexpr size_t kSize = 1024 * kMegabyte;
  const auto check_sparse = [](void* table, size_t size) {
    const size_t before = ResidentBytes();
    std::mt19937 random(1);
    for (int count = 0; count < 1000; ++count)
      Opaque(static_cast<char*>(table))[random() % size] = 1;
    CHECK(ResidentBytes() < before + 20 * kMegabyte || SystemForcesHugePages());
  };
  check_sparse(calloc(1, kSize), kSize);
  FilledBlocks(8 * kMegabyte, 64 * kMegabyte);
  check_sparse(malloc(kSize), kSize);
  check_sparse(calloc(1, kSize), kSize);
  check_sparse(realloc(Filled(4 * kMegabyte), kSize), kSize);
  FreeAll(FilledBlocks(4000, 100 * kMegabyte));
  check_sparse(calloc(1, 90 * kMegabyte), 90 * kMegabyte);
}

void FreedAddresses() {
  const size_t mapped = MappedBytes();
  for (int round = 0; round < 3; ++round) {
    free(Opaque(malloc(2000 * kMegabyte)));
    CHECK(MappedBytes() < mapped + 20 * kMegabyte);
  }
}

// For a limit of 400 MB, which malloc never meets.
void FreedAddressesUnderLimit() {
  for (const size_t size : {250 * kMegabyte, 250 * kMegabyte, 10 * kMegabyte, size_t{1000}}) {
    std::vector<void*> blocks(250 * kMegabyte / size);
    for (void*& block : blocks) CHECK((block = Opaque(malloc(size))) != nullptr);
    for (void* block : blocks) free(block);
    void* own = mmap(nullptr, 250 * kMegabyte, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(own != MAP_FAILED && munmap(own, 250 * kMegabyte) == 0);
  }
}

// For a limit of 1 MB.
void CacheLimit() {
  for (size_t size = 8; size < kMegabyte; size += size / 4) {
    FreeAll(FilledBlocks(size, std::min(1000 * size, 2 * kMegabyte)));
    CHECK(Property("tcmalloc.current_total_thread_cache_bytes") <= kMegabyte);
  }
}

void FreeTwice(size_t size) {
  char* block = Filled(size);
  free(Opaque(block));
  free(block);
}

void FreeTwiceApart() {
  char* block = Filled(48);
  char* between = Filled(48);
  free(Opaque(block));
  free(between);
  free(block);
  MallocExtension::instance()->ReleaseFreeMemory();
}

constexpr std::pair<std::string_view, void (*)()> kScenarios[] = {
    {"fork", Fork},
    {"thread-destructors", ThreadDestructors},
    {"ended-threads", EndedThreads},
    {"exhaustion", Exhaustion},
    {"fragmented-address-space", FragmentedAddressSpace},
    {"release-unasked", ReleaseUnasked},
    {"release-only-when-asked", ReleaseOnlyWhenAsked},
    {"release-at-once", ReleaseAtOnce},
    {"release-never", ReleaseNever},
    {"calloc", Calloc},
    {"alignments", Alignments},
    {"realloc-in-place", ReallocInPlace},
    {"many-growing-blocks", ManyGrowingBlocks},
    {"barely-used-blocks", BarelyUsedBlocks},
    {"trim", Trim},
    {"realloc-huge", ReallocHuge},
    {"realloc-huge-in-pieces", ReallocHugeInPieces},
    {"sparse-tables", SparseTables},
    {"freed-addresses", FreedAddresses},
    {"freed-addresses-under-limit", FreedAddressesUnderLimit},
    {"cache-limit", CacheLimit},
    {"free-stack", [] { free(Opaque(__builtin_frame_address(0))); }},
    {"free-global", [] { free(Opaque(&key)); }},
    {"free-junk", [] { free(Opaque(reinterpret_cast<void*>(0xdeadbeefdeadbee0))); }},
    {"free-misaligned", [] { free(Filled(48) + 1); }},
    {"free-inside-small", [] { free(Filled(48) + 16); }},
    {"free-inside-large", [] { free(Filled(10 * kMegabyte) + 5 * kMegabyte); }},
    {"free-far-alias", [] { free(Filled(64) + (size_t{1} << 35)); }},
    {"free-small-twice", [] { FreeTwice(48); }},
    {"free-twice-apart", FreeTwiceApart},
    {"free-large-twice", [] { FreeTwice(kMegabyte); }},
};

}  // namespace

int main(int, char** argv) {
  const auto* scenario = std::find_if(std::begin(kScenarios), std::end(kScenarios),
                                      [&](const auto& known) { return known.first == argv[1]; });
  CHECK(scenario != std::end(kScenarios));
  scenario->second();
  std::puts("ok");
}
