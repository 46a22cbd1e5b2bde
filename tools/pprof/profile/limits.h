// What a profile may hold. doc/pprof.md states these figures.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tally::pprof {

constexpr size_t kMaxStackDepth = size_t{1} << 20;
constexpr size_t kMaxFrames = size_t{1} << 29;  // In all stacks, inlined ones included.
constexpr size_t kMaxValueTypes = 64;
// For the sum of all magnitudes of one type. It leaves room to add and subtract without checks.
constexpr int64_t kMaxTotal = int64_t{1} << 62;
// For any time in a timeline, in nanoseconds: 36 years.
constexpr int64_t kMaxTime = int64_t{1} << 60;

// The version of tallyprof's additions to the file formats.
constexpr int kFormatVersion = 1;

}  // namespace tally::pprof
