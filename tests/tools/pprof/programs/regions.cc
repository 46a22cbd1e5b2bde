// OpenMP constructs in all kinds of functions. Each has its own number of calls of Leaf.
#define SPIN(rounds) \
  for (volatile int left = (rounds); left > 0;) left = left - 1

[[gnu::noinline]] void Leaf() { asm volatile(""); }

namespace num {
struct Grid {
  Grid() {
#pragma omp parallel for num_threads(3)
    for (int i = 0; i < 11; ++i) Leaf();
  }
  [[gnu::noinline]] static void Smooth() {
    const auto before = [] { asm volatile(""); };
    before();
#pragma omp parallel for num_threads(3)
    for (int i = 0; i < 100; ++i) {
      Leaf();
      SPIN(200000);
    }
  }
};
}  // namespace num

template <typename Number>
[[gnu::noinline]] Number Total(int count) {
  Number sum = 0;
#pragma omp parallel for num_threads(3) reduction(+ : sum) if (count > 10)
  for (int i = 0; i < count; ++i) {
    Leaf();
    sum += i;
  }
  return sum;
}

struct Copied {
  Copied() { asm volatile(""); }
  Copied(const Copied&) { asm volatile(""); }
};

void Use(const Copied&) { Leaf(); }

static void Tasks() {
  Copied copied;
#pragma omp parallel num_threads(3)
#pragma omp single
  for (int i = 0; i < 17; ++i) {
#pragma omp task firstprivate(copied)
    Use(copied);
  }
}

int main() {
  const num::Grid grid;
  num::Grid::Smooth();
  num::Grid::Smooth();
  Tasks();
  return Total<int>(30) + Total<int>(5) + Total<double>(40) > 0 ? 0 : 1;
}
