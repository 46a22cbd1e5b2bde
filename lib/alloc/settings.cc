#include "lib/alloc/settings.h"

#include "lib/base/environment.h"
#include "lib/base/log.h"

namespace tally::alloc {
namespace {

template <typename T, typename Parsed>
void Read(std::string_view name, std::optional<Parsed> parse(std::string_view),
          Relaxed<T>& setting) {
  const std::string_view text = GetTrimmedVariable(name);
  if (text.empty()) return;
  if (const Parsed value = parse(name).value_or(-1); value >= 0) {
    setting = value;
  } else {
    LogLine() << "tcmalloc: ignoring " << name << '=' << text
              << ": expected a plain decimal number, 0 or more";
  }
}

}  // namespace

void ReadSettingsFromEnvironment() {
  if (IsPrivileged()) return;
  Read("TCMALLOC_RELEASE_RATE", GetDecimal, settings.release_rate);
  Read("TCMALLOC_MAX_TOTAL_THREAD_CACHE_BYTES", GetInteger, settings.total_cache_bytes);
  Read("TCMALLOC_HEAP_LIMIT_MB", GetInteger, settings.heap_limit_megabytes);
  Read("TCMALLOC_SAMPLE_PARAMETER", GetInteger, settings.sample_gap);
  Read("TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD", GetInteger, settings.report_threshold);
  settings.release_at_once = GetBoolean("TCMALLOC_AGGRESSIVE_DECOMMIT", false);
  settings.never_release = GetBoolean("TCMALLOC_DISABLE_MEMORY_RELEASE", false);
  settings.huge_pages = GetBoolean("TCMALLOC_HUGE_PAGES", true);
}

}  // namespace tally::alloc
