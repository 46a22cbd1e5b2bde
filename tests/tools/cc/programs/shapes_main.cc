// Prints how often Compare was called.
#include <cstdio>

#include "shapes.h"

static int compared;
static volatile int sink;

static int Compare(const void* a, const void* b) {
  ++compared;
  return *static_cast<const int*>(a) - *static_cast<const int*>(b);
}

static int Negate(int number) { return -number; }
static int Total(Shape* const* shapes, int turn) { return shapes[turn % 3 == 0 ? 0 : 1]->Area(); }
int Even(int number) { return number == 0 ? 1 : Odd(number - 1); }

int main() {
  Shape* const shapes[] = {MakeShape(0), MakeShape(1)};
  for (int turn = 0; turn < 300; ++turn) {
    sink = Total(shapes, turn);
    sink = Small(turn);
    sink = Apply(turn < 100 ? Negate : Small, turn);
  }
  sink = Even(100);
  int numbers[200];
  for (int at = 0; at < 200; ++at) numbers[at] = at * 37 % 200;
  Sort(numbers, 200, Compare);
  for (Shape* shape : shapes) delete shape;
  std::printf("%d\n", compared);
}
