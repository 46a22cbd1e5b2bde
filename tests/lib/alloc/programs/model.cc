// model SEED THREADS STEPS: random operations on several threads that trade blocks, checked against
// a model of the heap. Prints "ok", or what went wrong.
#include <gperftools/malloc_extension.h>
#include <gperftools/nallocx.h>
#include <gperftools/tcmalloc.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include "check.h"

namespace {

struct Block {
  unsigned char* start;
  size_t usable;
  unsigned char fill;
};

// The model's own memory comes from the heap under test, so a block describes itself elsewhere:
// in this table, which never grows. A thread holds a slot while it works on it.
constexpr size_t kSlots = 4096;
struct Slot {
  std::atomic<bool> busy;
  Block block;
} slots[kSlots];

// Every byte of a small block; the ends and a spread of a large one.
template <typename Visit>
void ForSomeBytes(size_t size, Visit visit) {
  for (size_t at = 0; at < size; at += at < 512 ? 1 : 509) visit(at);
}

void Fill(const Block& block) {
  ForSomeBytes(block.usable, [&](size_t at) { block.start[at] = block.fill; });
  block.start[block.usable - 1] = block.fill;
}

void CheckBytes(const unsigned char* start, size_t size, unsigned char fill) {
  ForSomeBytes(size, [&](size_t at) { CHECK(start[at] == fill); });
}

void CheckIntact(const Block& block) {
  CheckBytes(block.start, block.usable, block.fill);
  CHECK(block.start[block.usable - 1] == block.fill);
  CHECK(tc_malloc_size(block.start) == block.usable);
}

class Actor {
 public:
  explicit Actor(unsigned seed) : random_(seed) {}

  void Step() {
    // Neighbouring slots share a favourite size, so that single classes fill up and drain.
    const size_t index = Below(kSlots);
    favourite_ = size_t{24} << index / 512;
    Slot& slot = slots[index];
    if (slot.busy.exchange(true, std::memory_order_acquire)) return;
    if (slot.block.start == nullptr) {
      Allocate(slot.block);
    } else {
      CheckIntact(slot.block);
      Below(3) == 0 ? Resize(slot.block) : Free(slot.block);
    }
    slot.busy.store(false, std::memory_order_release);
    if (Below(2000) == 0) Control();
  }

 private:
  size_t Below(size_t end) { return random_() % end; }

  size_t Size() {
    const size_t kind = Below(100);
    if (kind < 40) return favourite_;
    return Below(size_t{2} << Below(kind < 90 ? 10 : kind < 99 ? 19 : 23));
  }

  void Adopt(Block& block, void* start, size_t size, size_t alignment) {
    CHECK(start != nullptr);
    block = {static_cast<unsigned char*>(start), tc_malloc_size(start),
             static_cast<unsigned char>(1 + Below(255))};
    CHECK(block.usable >= size);
    CHECK(reinterpret_cast<uintptr_t>(start) % std::max<size_t>(alignment, size > 8 ? 16 : 8) == 0);
    Fill(block);
  }

  void Allocate(Block& block) {
    const size_t size = Size();
    int alignment_log = 0;
    void* start = nullptr;
    switch (Below(8)) {
      case 0:
        start = tc_calloc(size, 1);
        CheckBytes(static_cast<unsigned char*>(start), size, 0);
        break;
      case 1:
        alignment_log = Below(Below(20) == 0 ? 23 : 13);
        start = tc_memalign(size_t{1} << alignment_log, size);
        break;
      default:
        start = tc_malloc(size);
    }
    Adopt(block, start, size, size_t{1} << alignment_log);
    CHECK(block.usable == tc_nallocx(size, MALLOCX_LG_ALIGN(alignment_log)));
  }

  void Resize(Block& block) {
    const size_t size = 1 + (Below(2) == 0 ? Size() : block.usable / 2 + Below(block.usable));
    auto* start = static_cast<unsigned char*>(tc_realloc(block.start, size));
    CHECK(start != nullptr);
    CheckBytes(start, std::min(size, block.usable), block.fill);
    Adopt(block, start, size, 1);
  }

  static void Free(Block& block) {
    tc_free(block.start);
    block = {};
  }

  void Control() {
    MallocExtension& extension = *MallocExtension::instance();
    switch (Below(4)) {
      case 0:
        return extension.MarkThreadIdle();
      case 1:
        return extension.ReleaseToSystem(Size());
      case 2:
        return extension.ReleaseFreeMemory();
      default:
        CHECK(BytesInUse() <= Property("generic.heap_size"));
    }
  }

  std::mt19937_64 random_;
  size_t favourite_ = 0;
};

// Returns the bytes in the live blocks, having checked that they do not overlap.
size_t CheckLiveBlocks() {
  static Block live[kSlots];
  Block* end = live;
  for (const Slot& slot : slots) {
    if (slot.block.start != nullptr) *end++ = slot.block;
  }
  std::sort(live, end, [](const Block& a, const Block& b) { return a.start < b.start; });
  size_t bytes = 0;
  for (const Block* block = live; block != end; ++block) {
    CheckIntact(*block);
    CHECK(block + 1 == end || block->start + block->usable <= block[1].start);
    bytes += block->usable;
  }
  return bytes;
}

void RunThreads(unsigned seed, int count, int steps) {
  std::vector<std::thread> threads(count);
  for (std::thread& thread : threads) {
    thread = std::thread([=, actor = Actor(seed++)]() mutable {
      for (int step = 0; step < steps; ++step) actor.Step();
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace

int main(int, char** argv) {
  constexpr int kRounds = 4;
  const int seed = std::atoi(argv[1]);
  const int threads = std::atoi(argv[2]);
  const int steps = std::atoi(argv[3]);

  // libc keeps a block with each thread stack that it caches, and evicts stacks as it likes.
  const size_t libc_slack = 1024 * threads;
  const size_t before = BytesInUse();
  for (int round = 0; round < kRounds; ++round) {
    RunThreads((seed * kRounds + round) * threads, threads, steps / kRounds);
    const size_t others = BytesInUse() - CheckLiveBlocks();
    CHECK(others >= before && others <= before + libc_slack);
  }

  for (const Slot& slot : slots) tc_free(slot.block.start);
  MallocExtension::instance()->ReleaseFreeMemory();
  CHECK(BytesInUse() <= before + libc_slack);
  CHECK(Property("tcmalloc.pageheap_free_bytes") == 0);
  CHECK(Property("generic.heap_size") - Property("tcmalloc.pageheap_unmapped_bytes") < 1 << 20);
  std::puts("ok");
}
