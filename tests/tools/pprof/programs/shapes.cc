// Functions that a symbolizer can mix up. Each is called a different number of times.
#include "shapes.h"

#include <algorithm>
#include <cstdlib>

volatile long sink;

static void Private() { Spin(100); }
static void Overloaded(int) { Spin(1); }
static void Overloaded(const char*) { Spin(2); }

namespace {

struct Base {
  virtual ~Base() { Spin(1); }
};
struct Derived : virtual Base {
  Derived() { Spin(1); }
  ~Derived() override { Spin(1); }
  bool operator<(const Derived&) const { return sink == 0; }
};

}  // namespace

[[gnu::always_inline]] inline void Inlined(long rounds) {
  for (long i = 0; i < rounds; ++i) sink = sink + i;  // The hot line.
}

[[gnu::noinline]] void Host() { Inlined(kLongSpin); }

// Invites GCC to clone it for the constant and to split off the cold part.
[[gnu::noinline]] static long Cloned(long rounds, int mode) {
  if (mode == 7 && sink == -1) std::abort();
  Spin(rounds);
  return sink;
}

int Compare(const void* a, const void* b) {
  Spin(kLongSpin / 10);
  return *static_cast<const int*>(a) - *static_cast<const int*>(b);
}

int main() {
  Host();
  for (int i = 0; i < 3; ++i) Private();
  for (int i = 0; i < 5; ++i) Overloaded(i);
  for (int i = 0; i < 6; ++i) Overloaded("text");
  for (int i = 0; i < 7; ++i) Shared<int>(i);
  for (int i = 0; i < 8; ++i) Shared<char>('c');
  for (int i = 0; i < 9; ++i) sink = Cloned(i, 7);
  const auto lambda = [] { Spin(1); };
  for (int i = 0; i < 10; ++i) lambda();
  for (int i = 0; i < 11; ++i) {
    const Derived derived;
    sink = derived < derived;
  }
  Base* volatile object = new Derived;
  delete object;

  void (*volatile entry)() = LibraryEntry;  // In a program that is not PIE, the PLT entry.
  entry();
  int numbers[] = {5, 4, 3, 2, 1, 0, 9, 8};
  std::qsort(numbers, 8, sizeof(int), Compare);
}
