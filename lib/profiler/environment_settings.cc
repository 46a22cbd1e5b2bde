#include "lib/profiler/environment_settings.h"

#include <algorithm>

#include "lib/base/environment.h"
#include "lib/calls/details.h"
#include "lib/profiler/rivals.h"

namespace tally {
namespace {

constexpr int64_t kHighestFrequency = 4000;
constexpr double kShortestInterval = 0.01;
constexpr double kLongestInterval = 1e9;

}  // namespace

Settings SettingsFromEnvironment() {
  using Format = Settings::Format;
  Settings settings;
  if (const auto hertz = GetInteger("CPUPROFILE_FREQUENCY"); hertz > 0) {
    // Whole microseconds, which is what the binary format holds.
    settings.period_ns =
        std::max<int64_t>(1'000'000 / std::min(*hertz, kHighestFrequency), 1) * 1000;
  } else if (!hertz) {
    WarnOfIgnored("CPUPROFILE_FREQUENCY", "a whole number of samples a second");
  }

  if (const auto seconds = GetDecimal("CPUPROFILE_INTERVAL"); seconds > 0) {
    settings.interval_ns = static_cast<int64_t>(
        std::clamp(*seconds, kShortestInterval, kLongestInterval) * kNanosecondsPerSecond);
  } else if (seconds != 0) {
    WarnOfIgnored("CPUPROFILE_INTERVAL", "a number of seconds");
  }

  if (VariableIs("CPUPROFILE_FORMAT", "proto")) {
    settings.format = Format::kProto;
  } else if (VariableIs("CPUPROFILE_FORMAT", "legacy")) {
    settings.format = Format::kLegacy;
  } else if (!VariableIs("CPUPROFILE_FORMAT", "auto")) {
    WarnOfIgnored("CPUPROFILE_FORMAT", "auto, proto or legacy");
  }

  settings.timeline = Details::Chosen().timeline;
  if (GetVariable("CPUPROFILE_REALTIME") != nullptr) {
    settings.wall = WallTime::kBySignal;
  } else if (GetBoolean("CPUPROFILE_WALL", settings.timeline)) {
    settings.wall = WallTime::kByLooking;
  }

  settings.contention = GetBoolean("CPUPROFILE_CONTENTION", settings.timeline);

  const int signal = SignalFromEnvironment("CPUPROFILE_TIMER_SIGNAL");
  settings.timer_signal = signal != 0 ? signal : DefaultSamplingSignal();
  return settings;
}

}  // namespace tally
