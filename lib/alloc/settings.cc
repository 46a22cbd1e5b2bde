#include "lib/alloc/settings.h"

#include "lib/base/environment.h"
#include "lib/base/pages.h"

namespace tally::alloc {
namespace {

void Read(std::string_view name, Relaxed<size_t>& setting) {
  setting = GetAtLeast(name, 0, static_cast<int64_t>(size_t{setting}));
}

}  // namespace

void ReadSettingsFromEnvironment() {
  if (IsPrivileged()) return;
  if (const auto rate = GetDecimal("TCMALLOC_RELEASE_RATE"); rate >= 0) {
    settings.release_rate = *rate;
  } else {
    WarnOfIgnored("TCMALLOC_RELEASE_RATE", "a plain decimal number of 0 or more");
  }
  Read("TCMALLOC_MAX_TOTAL_THREAD_CACHE_BYTES", settings.total_cache_bytes);
  Read("TCMALLOC_HEAP_LIMIT_MB", settings.heap_limit_megabytes);
  Read("TCMALLOC_SAMPLE_PARAMETER", settings.sample_gap);
  Read("TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD", settings.report_threshold);
  settings.release_at_once = GetBoolean("TCMALLOC_AGGRESSIVE_DECOMMIT", false);
  settings.never_release = GetBoolean("TCMALLOC_DISABLE_MEMORY_RELEASE", false);
  settings.huge_pages = GetBoolean("TCMALLOC_HUGE_PAGES", KernelHasOurHugePageSize());
}

}  // namespace tally::alloc
