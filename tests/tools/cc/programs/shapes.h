// What shapes_main.cc and shapes_other.cc share. Each may be built in another way.
#pragma once

struct Named {
  virtual ~Named() = default;
  virtual int Name() const = 0;
};
struct Shape {
  virtual ~Shape() = default;
  virtual int Area() const = 0;
};

inline int Twice(int number) { return 2 * number; }

Shape* MakeShape(int kind);
int Small(int number);
int Even(int number);
int Odd(int number);
void Sort(int* numbers, int count, int (*compare)(const void*, const void*));
int Apply(int (*function)(int), int number);
