// Allocation patterns of one thread.
#include <cstring>
#include <map>
#include <string>

#include "common.h"

namespace {

// Replaces random members of a live set.
template <typename Size>
void Replace(size_t live, size_t steps, Size size) {
  Random random;
  std::vector<char*> blocks(live);
  for (char*& block : blocks) block = Touched(size(random));
  for (size_t step = 0; step < steps; ++step) {
    char*& block = blocks[random.Below(live)];
    std::free(block);
    block = Touched(size(random));
  }
  for (char* block : blocks) std::free(block);
}

void SmallChurn() {
  Replace(1000, 30'000'000, [](Random& random) { return random.Between(8, 256); });
}

void LargeLiveSet() {
  Replace(400'000, 2'500'000, [](Random& random) { return random.Spread(3, 12); });
}

void MediumBlocks() {
  Replace(1000, 4'000'000, [](Random& random) { return random.Spread(10, 19); });
}

void Pairs() {
  for (int step = 0; step < 40'000'000; ++step) delete Keep(new std::pair<int64_t, int64_t>);
}

// Like sh6bench: batches of many lengths, freed half newest first and half oldest first.
void Batches() {
  Random random;
  std::vector<char*> blocks;
  for (size_t made = 0; made < 20'000'000; made += blocks.size()) {
    blocks.resize(random.Spread(4, 16));
    const size_t size = random.Spread(3, 9);
    for (char*& block : blocks) block = Touched(size);
    for (size_t index = blocks.size(); index-- > blocks.size() / 2;) std::free(blocks[index]);
    for (size_t index = 0; index < blocks.size() / 2; ++index) std::free(blocks[index]);
  }
}

// Builds, walks and destroys trees, whose speed depends on where the nodes were put.
void Trees() {
  Random random;
  for (int round = 0; round < 6; ++round) {
    std::map<size_t, std::string> tree;
    for (int node = 0; node < 100'000; ++node) {
      tree[random.Below(1 << 30)].assign(random.Between(16, 80), 'x');
    }
    for (auto& [key, text] : tree) Keep(text.data())[0] = 'y';
  }
}

void BigBlocks() {
  Random random;
  char* blocks[20] = {};
  for (int step = 0; step < 250; ++step) {
    char*& block = blocks[random.Below(std::size(blocks))];
    std::free(block);
    const size_t size = random.Between(5 << 20, 25 << 20);
    block = Touched(size);
    Keep(std::memset(block, 1, size));
  }
  for (char* block : blocks) std::free(block);
}

// Appends pieces to `count` buffers in turn, with a realloc for each piece.
void Append(size_t count, size_t piece, size_t final_size) {
  std::vector<char*> buffers(count);
  for (size_t size = 0; size < final_size; size += piece) {
    for (char*& buffer : buffers) {
      buffer = Keep(static_cast<char*>(std::realloc(buffer, size + piece)));
      Keep(std::memset(buffer + size, 1, piece));
    }
  }
  for (char* buffer : buffers) std::free(buffer);
}

void GrowingStrings() {
  for (int round = 0; round < 400; ++round) {
    Append(100, 16, 4 << 10);
    Append(4, 64, 128 << 10);
  }
}

void GrowingBuffers() {
  for (int round = 0; round < 6; ++round) {
    Append(1, 64 << 10, 64 << 20);
    Append(8, 16 << 10, 8 << 20);
  }
}

void HugePairs() {
  for (int step = 0; step < 1'000'000; ++step) std::free(Keep(std::malloc(120 << 20)));
}

}  // namespace

std::vector<Pattern> SerialPatterns() {
  return {{"small-churn", SmallChurn},
          {"pairs", Pairs},
          {"batches", Batches},
          {"large-live-set", LargeLiveSet},
          {"medium-blocks", MediumBlocks},
          {"trees", Trees},
          {"big-blocks", BigBlocks},
          {"growing-strings", GrowingStrings},
          {"growing-buffers", GrowingBuffers},
          {"huge-pairs", HugePairs}};
}
