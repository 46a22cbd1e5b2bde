#include <gperftools/malloc_extension.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>
#include <vector>

#include "../../heap/programs/scenario.h"

static char* Block(size_t size) { return static_cast<char*>(Opaque(malloc(size))); }

static bool IsAll(const char* bytes, size_t size, char value) {
  return std::all_of(bytes, bytes + size, [&](char byte) { return byte == value; });
}

SCENARIO(patterns) {
  char* block = Block(100);
  CHECK(IsAll(block, 100, '\xab') && malloc_usable_size(block) == 100);
  std::memset(block, 1, 100);
  char* moved = static_cast<char*>(Opaque(realloc(Opaque(block), 200)));
  CHECK(IsAll(block, 100, '\xcd') && IsAll(moved, 100, 1) && IsAll(moved + 100, 100, '\xab'));
  CHECK(IsAll(static_cast<char*>(Opaque(calloc(3, 100))), 300, 0));
  CHECK(Opaque(malloc(Opaque(SIZE_MAX - 8))) == nullptr);
}

// Prints after how many bytes of frees an address comes back, if it does.
SCENARIO(reuse) {
  char* first = Block(1000);
  free(Opaque(first));
  for (int round = 0; round < 50'000; ++round) {
    char* block = Block(1000);
    if (block == first) return void(std::printf("%d", round * 1000));
    free(block);
  }
}

SCENARIO(sound_use) {
  const auto churn = [](unsigned seed) {
    std::minstd_rand random(seed);
    std::vector<std::pair<char*, size_t>> blocks(200);
    for (int round = 0; round < 5000; ++round) {
      auto& [block, size] = blocks[random() % blocks.size()];
      CHECK(IsAll(block, size, static_cast<char>(size)));
      size = 1 + random() % (round % 100 == 0 ? 400'000 : 600);
      if (round % 3 == 0) {
        block = static_cast<char*>(realloc(block, size));
      } else {
        free(block);
        const size_t alignment = size_t{1} << random() % (round % 50 == 0 ? 20 : 7);
        block = static_cast<char*>(memalign(alignment, size));
        CHECK(IsAligned(block, alignment));
      }
      std::memset(block, static_cast<char>(size), size);
    }
    for (const auto& [block, size] : blocks) free(block);
  };
  std::thread other(churn, 1);
  for (int child = 0; child < 20; ++child) {
    if (fork() == 0) free(Block(10)), _exit(0);
    int status = 1;
    CHECK(wait(&status) > 0 && status == 0);
  }
  churn(2);
  other.join();
}

SCENARIO(stomp) {
  char* block = Block(24);
  const int offset = atoi(argument);
  std::memset(block + offset, 'x', offset < 0 ? -offset : 1);
  free(Opaque(block));
}

SCENARIO(read_past_end) { std::printf("%d", Block(32)[Opaque(32)]); }

SCENARIO(double_free) {
  char* block = Block(24);
  free(Opaque(block));
  free(Opaque(block));
}

SCENARIO(free_inside) { free(Opaque(Block(240) + 16)); }
SCENARIO(free_global) { free(Opaque(&argument)); }
SCENARIO(delete_malloced) { delete Block(1); }
SCENARIO(free_new) { free(Opaque(new int)); }
SCENARIO(delete_array) { delete Opaque(new int[3]); }
SCENARIO(realloc_new) { Opaque(realloc(Opaque(new int), 8)); }
SCENARIO(delete_wrong_size) { operator delete(Opaque(operator new(40)), 8); }

SCENARIO(write_after_free) {
  char* block = Block(24);
  free(Opaque(block));
  Opaque(block)[5] = 1;
  if (argument[0] == '\0') return;
  free(Block(20 << 20));
  _exit(0);
}

// None of these frees the block, or reaches the check at exit.
SCENARIO(verify_stomped) {
  char* block = Block(24);
  block[Opaque(24)] = 'x';
  if (argument[0] == '\0') MallocExtension::instance()->VerifyAllMemory();
  MallocExtension::instance()->VerifyMallocMemory(argument[0] != '\0' ? block : nullptr);
  _exit(0);
}

SCENARIO(verify_other_family) {
  MallocExtension::instance()->VerifyNewMemory(Block(24));
  _exit(0);
}

SCENARIO(verify_whole) {
  MallocExtension& heap = *MallocExtension::instance();
  int blocks[2], histogram[2][kMallocHistogramSize];
  size_t total[2];
  heap.MallocMemoryStats(&blocks[0], &total[0], histogram[0]);
  CHECK(heap.VerifyMallocMemory(Block(5000)) && heap.VerifyArrayNewMemory(new char[1 << 20]));
  free(Block(77));
  heap.MallocMemoryStats(&blocks[1], &total[1], histogram[1]);
  CHECK(blocks[1] - blocks[0] == 2 && total[1] - total[0] == 5000 + (1 << 20));
  CHECK(histogram[1][13] - histogram[0][13] == 1 && histogram[1][21] - histogram[0][21] == 1);

  std::atomic<bool> done = false;
  std::thread churn([&] {
    for (size_t turn = 0; !done; ++turn)
      free(Block(turn * 997 % 3000 * (turn % 50 == 0 ? 200 : 1)));
  });
  for (int turn = 0; turn < 100; ++turn) CHECK(heap.VerifyAllMemory());
  done = true;
  churn.join();
}
