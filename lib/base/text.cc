#include "lib/base/text.h"

namespace tally {

Digits::Digits(uint64_t value, unsigned base, int width, char padding) {
  do {
    text_[--start_] = "0123456789abcdef"[value % base];
    value /= base;
  } while (value != 0);
  while (start_ > 0 && static_cast<int>(sizeof text_ - start_) < width) text_[--start_] = padding;
}

}  // namespace tally
