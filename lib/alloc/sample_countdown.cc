#include "lib/alloc/sample_countdown.h"

#include <algorithm>
#include <numbers>
#include <utility>

namespace tally::alloc {
namespace {

// For 0 < value <= 1, to eight digits. A dynamic program cannot link the log of libm.a, which is
// the one that it would get with -Wl,-Bstatic -ltcmalloc.
double Logarithm(double value) {
  int halvings = 0;
  for (; value < 0.5; value *= 2) ++halvings;
  const double ratio = (value - 1) / (value + 1);
  double sum = 0;
  for (int power = 15; power > 0; power -= 2) sum = sum * ratio * ratio + 1.0 / power;
  return 2 * ratio * sum - halvings * std::numbers::ln2;
}

}  // namespace

bool SampleCountdown::Count(size_t bytes, size_t gap) {
  if (std::exchange(gap_, gap) != gap) Draw();
  if (!Reaches(bytes)) {
    Pass(bytes);
    return false;
  }
  Draw();
  return true;
}

void SampleCountdown::Draw() {
  random_ = random_ * 6364136223846793005 + 1442695040888963407;
  const double uniform = static_cast<double>((random_ >> 11) + 1) * 0x1p-53;
  bytes_left_ = std::min(-Logarithm(uniform) * static_cast<double>(gap_) + 1, 0x1p62);
}

}  // namespace tally::alloc
