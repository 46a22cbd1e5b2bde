#include <cstdlib>

#include "shapes.h"

namespace {

struct Square : Shape {
  int Area() const override { return Twice(2); }
};

// Its Area is reached through a thunk.
struct Circle : Named, Shape {
  int Name() const override { return 0; }
  int Area() const override { return Twice(radius) + Twice(radius); }
  int radius = 1;
};

}  // namespace

Shape* MakeShape(int kind) { return kind == 0 ? static_cast<Shape*>(new Square) : new Circle; }
int Small(int number) { return Twice(number); }
int Odd(int number) { return number == 0 ? 0 : Even(number - 1); }
int Apply(int (*function)(int), int number) { return function(number) + 1; }

void Sort(int* numbers, int count, int (*compare)(const void*, const void*)) {
  std::qsort(numbers, count, sizeof *numbers, compare);
}
