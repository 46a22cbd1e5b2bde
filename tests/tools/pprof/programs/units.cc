// Compiled twice, with -DUNIT=First and -DUNIT=main, into code with inlined and scattered parts.
extern "C" int puts(const char*);
int First(int count, char** words);

template <typename Number>
struct Sum {
  void Add(Number more) {
    if (more == 77) Complain();
    total += more * more;
  }
  [[gnu::cold]] void Complain() { total += puts("77"); }
  Number total = 0;
};

namespace {

[[gnu::noinline]] long Measure(const char* word) {
  Sum<long> sum;
  while (*word != 0) sum.Add(*word++);
  return sum.total;
}

}  // namespace

static inline int Fold(int count, char** words) {
  Sum<int> sum;
  const auto add = [&](const char* word) { sum.Add(static_cast<int>(Measure(word))); };
  for (int i = 0; i < count; ++i) add(words[i]);
  return sum.total;
}

int UNIT(int count, char** words) {
  return count > 9 ? First(count - 1, words) : Fold(count, words);
}
