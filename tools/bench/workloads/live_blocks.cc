// Prints the CPU seconds of one leak check of so many live blocks, at its best of three.
//   c++ -O2 live_blocks.cc -ltcmalloc && HEAPCHECK=local ./a.out list|tree COUNT
#include <gperftools/heap-checker.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <vector>

struct Node {
  Node* left;
  Node* right;
};

Node* volatile root;

// By levels. A recursion would mostly measure the recording of a different stack for each node.
static Node* Tree(long count) {
  std::vector<Node*> nodes(count);
  for (long index = 0; index < count; ++index) {
    nodes[index] = new Node{};
    Node* parent = nodes[(index - 1) / 2];
    if (index > 0) (index % 2 != 0 ? parent->left : parent->right) = nodes[index];
  }
  return nodes[0];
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
