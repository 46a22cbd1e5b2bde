// Dense with the standard library's templates and inlining, and with three operators of its own.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

struct Score {
  long points;
  Score operator*(long factor) const { return {points * factor}; }
  Score operator|(Score other) const { return {points | other.points}; }
  Score operator-(Score other) const { return {points - other.points}; }
  long operator()() const { return points; }
};

using Index = std::map<std::string, std::vector<int>>;

__attribute__((noinline)) Index Build(int words) {
  Index index;
  for (int i = 0; i < words; ++i) {
    std::string word(40, 'w');  // allocates in libstdc++
    index[word.append(std::to_string(i * 7919 % 500))].push_back(i * 31 % 1000);
  }
  return index;
}

__attribute__((noinline)) long Rank(Index& index, unsigned short bonus) {
  std::vector<long> sizes;
  for (auto& [word, places] : index) {
    std::sort(places.begin(), places.end());
    sizes.push_back(((Score{places.back()} * bonus | Score{1}) - Score{1})());
  }
  std::sort(sizes.begin(), sizes.end());
  return sizes.back();
}

int main(int argc, char** argv) {
  long sum = 0;
  for (int rounds = std::stoi(argv[argc - 1]); rounds > 0; --rounds) {
    Index index = Build(10000);
    sum += Rank(index, argc);
  }
  return sum == 0;
}
