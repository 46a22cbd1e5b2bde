#pragma once

extern volatile long sink;

// Several samples long at 1000 Hz, on any machine.
constexpr long kLongSpin = 60000000;

#define Spin(rounds) \
  for (long spun = 0; spun < (rounds); ++spun) sink = sink + spun

template <typename T>
void Shared(T) {
  Spin(1);
}

void LibraryEntry();
