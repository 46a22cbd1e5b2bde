#include "shapes.h"

[[gnu::noinline]] static void Private() { Spin(kLongSpin / 4); }

void LibraryEntry() {
  for (int i = 0; i < 4; ++i) Private();
  for (int i = 0; i < 100; ++i) Shared<int>(i);
}
