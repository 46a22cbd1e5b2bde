// Prints the CPU seconds of one leak check of so many live blocks, at its best of three.
//   c++ -O2 live_blocks.cc -ltcmalloc && HEAPCHECK=local ./a.out list|tree COUNT
#include <gperftools/heap-checker.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>

struct Node {
  Node* left;
  Node* right;
};

Node* volatile root;

static Node* Tree(long count) {
  return count == 0 ? nullptr : new Node{Tree(count / 2), Tree((count - 1) / 2)};
}

int main(int, char** argv) {
  HeapLeakChecker checker("live");
  const long count = std::atol(argv[2]);
  if (argv[1][0] == 't') {
    root = Tree(count);
  } else {
    for (long index = 0; index < count; ++index) root = new Node{root, nullptr};
  }
  double best = 1e9;
  for (int round = 0; round < 3; ++round) {
    const std::clock_t start = std::clock();
    if (!checker.NoLeaks()) return 1;
    best = std::min(best, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  std::printf("%f\n", best);
}
