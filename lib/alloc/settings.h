// What users can tune, through the environment or MallocExtension.
#pragma once

#include <cstddef>

#include "lib/base/relaxed.h"

namespace tally::alloc {

struct Settings {
  Relaxed<double> release_rate = 1.0;
  Relaxed<size_t> total_cache_bytes = size_t{32} << 20;
  Relaxed<size_t> least_cache_bytes = size_t{512} << 10;  // For each thread.
  Relaxed<size_t> heap_limit_megabytes = 0;
  Relaxed<size_t> sample_gap = 0;
  Relaxed<size_t> report_threshold = 0;
  Relaxed<bool> release_at_once = false;
  Relaxed<bool> never_release = false;
  Relaxed<bool> huge_pages = true;
};

inline constinit Settings settings;

// Warns of a value that is not a number, and keeps the default.
void ReadSettingsFromEnvironment();

}  // namespace tally::alloc
