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

// Sizes are from 2^kLow to 2^kHigh.
template <size_t kLive, size_t kSteps, size_t kLow, size_t kHigh>
void Churn() {
  Replace(kLive, kSteps, [](Random& random) { return random.Spread(kLow, kHigh); });
}

void SmallChurn() {
  Replace(1000, 30'000'000, [](Random& random) { return random.Between(8, 256); });
}

// Hundreds of megabytes are live, of which the program touches little.
void Untouched() {
  Random random;
  std::vector<void*> blocks(200'000);
  for (int step = 0; step < 5'000'000; ++step) {
    void*& block = blocks[random.Below(blocks.size())];
    std::free(block);
    block = Keep(std::malloc(random.Between(16, 4096)));
  }
}

void Pairs() {
  for (int step = 0; step < 40'000'000; ++step) delete Keep(new std::pair<int64_t, int64_t>);
}

// Like sh6bench: batches of many lengths, freed half newest first and half oldest first.
template <size_t kLongest, size_t kLargest>
void Batches() {
  Random random;
  std::vector<char*> blocks;
  for (size_t made = 0; made < 20'000'000; made += blocks.size()) {
    blocks.resize(random.Spread(4, kLongest));
    const size_t size = random.Spread(3, kLargest);
    for (char*& block : blocks) block = Touched(size);
    for (size_t index = blocks.size(); index-- > blocks.size() / 2;) std::free(blocks[index]);
    for (size_t index = 0; index < blocks.size() / 2; ++index) std::free(blocks[index]);
  }
}

// Builds, walks and destroys trees, whose speed depends on where the nodes were put.
template <int kNodes>
void Trees() {
  Random random;
  for (int round = 0; round < 600'000 / kNodes; ++round) {
    std::map<size_t, std::string> tree;
    for (int node = 0; node < kNodes; ++node) {
      tree[random.Below(1 << 30)].assign(random.Between(16, 80), 'x');
    }
    for (auto& [key, text] : tree) Keep(text.data())[0] = 'y';
  }
}

template <size_t kLeastMegabytes>
void BigBlocks() {
  Random random;
  char* blocks[20] = {};
  for (int step = 0; step < 1250 / int{kLeastMegabytes}; ++step) {
    char*& block = blocks[random.Below(std::size(blocks))];
    std::free(block);
    const size_t size = random.Between(kLeastMegabytes << 20, 5 * kLeastMegabytes << 20);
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
          {"tiny-churn", Churn<50'000, 20'000'000, 3, 6>},
          {"pairs", Pairs},
          {"batches", Batches<16, 9>},
          {"short-batches", Batches<10, 11>},
          {"large-live-set", Churn<400'000, 2'500'000, 3, 12>},
          {"untouched-live-set", Untouched},
          {"medium-blocks", Churn<1000, 4'000'000, 10, 19>},
          {"few-medium-blocks", Churn<50, 8'000'000, 12, 17>},
          {"megabyte-blocks", Churn<200, 1'000'000, 20, 21>},
          {"trees", Trees<100'000>},
          {"small-trees", Trees<2000>},
          {"big-blocks", BigBlocks<5>},
          {"smaller-big-blocks", BigBlocks<1>},
          {"growing-strings", GrowingStrings},
          {"growing-buffers", GrowingBuffers},
          {"huge-pairs", HugePairs}};
}
