// The manual's example of a leak.
#include <cstdio>

int Parse(int line) {
  // Nothing ever deletes it.
  const int* numbers = new int[100]();
  return numbers[line];
}

int main() { std::printf("%d\n", Parse(1)); }
