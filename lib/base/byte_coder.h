// A binary arithmetic coder for the plugins' tables, which learns the odds of each bit of a byte as
// it goes. zlib would be a dependency of every profiled program, and gains less on tables so small.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tally {

// What a byte is a part of. Each has odds of its own.
enum class ByteKind { kCount, kLength, kDistance, kDistanceRest, kLetter, kOther, kKinds };

inline ByteKind KindOfByteAfter(uint8_t last) {
  return last >= '0' && last <= 'z' ? ByteKind::kLetter : ByteKind::kOther;
}

class ByteCoder {
 public:
  // Both directions narrow the same range. `choose(position, middle)` returns that bit of the byte,
  // which is 1 for the part up to `middle`. `shift(byte)` is told of each byte that is settled.
  template <typename Choose, typename Shift>
  uint8_t Code(ByteKind kind, Choose choose, Shift shift) {
    unsigned path = 1;
    for (int position = 7; position >= 0; --position) {
      Odds& odds = odds_[static_cast<int>(kind)][path];
      const uint32_t middle =
          low_ + static_cast<uint32_t>(uint64_t{high_ - low_} * odds.of_one >> 16);
      const bool bit = choose(position, middle);
      bit ? high_ = middle : low_ = middle + 1;
      odds.Learn(bit);
      path = 2 * path + (bit ? 1 : 0);
      for (; (low_ ^ high_) >> 24 == 0; low_ <<= 8, high_ = high_ << 8 | 0xff) shift(low_ >> 24);
    }
    return static_cast<uint8_t>(path);
  }

  // Its four bytes, the highest first, end the output.
  uint32_t low() const { return low_; }

 private:
  // 1/2, 1/3 and so on, times 2^15: a division for each bit took half of the time.
  static constexpr std::array<int16_t, 48> kRates = [] {
    std::array<int16_t, 48> rates = {};
    for (size_t at = 0; at < rates.size(); ++at) rates[at] = (1 << 15) / (at + 2);
    return rates;
  }();

  struct Odds {
    void Learn(bool bit) {
      constexpr int kMargin = 64;
      const int gap = (bit ? UINT16_MAX - kMargin : kMargin) - of_one;
      of_one += gap * kRates[seen] / (1 << 15);
      seen += seen + 1U < kRates.size() ? 1 : 0;
    }

    uint16_t of_one = 1 << 15;
    uint16_t seen = 0;
  };

  Odds odds_[static_cast<int>(ByteKind::kKinds)][256];
  uint32_t low_ = 0;
  uint32_t high_ = UINT32_MAX;
};

}  // namespace tally
