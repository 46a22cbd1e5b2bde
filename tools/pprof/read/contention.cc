// Contention text: settings as `NAME = NUMBER`, and rows as `CYCLES COUNT @ ADDRESS...`.
#include <algorithm>
#include <cmath>
#include <map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/limits.h"
#include "tools/pprof/read/maps.h"
#include "tools/pprof/read/read.h"

namespace tally::pprof {
namespace {

constexpr double kUsualCyclesPerSecond = 2.8e9;  // As gperftools' pprof guesses.

int64_t Bounded(long double value) {
  return std::llround(std::clamp<long double>(value, -kMaxTotal, kMaxTotal));
}

// Turns the rows' cycles and counts into the time and the waits that they stand for.
void ApplySettings(std::map<std::string, double>& settings, Profile& profile) {
  double cycles_per_second = settings["cycles/second"];
  if (cycles_per_second == 0) {
    cycles_per_second = kUsualCyclesPerSecond;
    profile.comments.emplace_back("WARNING: the file has no cycles/second, so 2.8 GHz is assumed");
  }
  profile.period = std::max<int64_t>(1, Bounded(settings["sampling period"]));
  profile.duration_nanos = Bounded(settings["ms since reset"] * 1e6);
  if (const int64_t discarded = Bounded(settings["discarded samples"])) {
    profile.lost["samples of contention"] = discarded;
  }
  const long double period = profile.period;
  for (size_t i = 0; i < profile.values.size(); i += 2) {
    profile.values[i] = Bounded(period * profile.values[i]);
    profile.values[i + 1] = Bounded(period * profile.values[i + 1] * 1e9 / cycles_per_second);
  }
}

}  // namespace

bool IsContentionText(std::string_view bytes) {
  bytes = Trim(bytes);
  return bytes.starts_with("--- contention") || bytes.starts_with("--- mutex");
}

Profile ReadContentionText(std::string_view bytes) {
  Profile profile;
  profile.types = {{"contentions", "count"}, {"delay", "nanoseconds"}};
  profile.default_type = 1;
  profile.period_type = profile.types[0];
  AddressTable addresses(profile);
  std::map<std::string, double> settings;
  std::vector<Index> stack;
  auto [rows, maps] = SplitAtMaps(bytes);
  for (size_t line_number = 1; !rows.empty(); ++line_number) {
    std::string_view line = Trim(TakeLine(rows));
    if (line.empty() || line.starts_with('#') || line.starts_with("---")) continue;
    if (Contains(line, "=")) {
      const std::string name = Lower(Trim(TakeUntil(line, '=')));
      const auto number = Parse<double>(Trim(line));
      if (number && *number >= 0) settings[name] = *number;
      const bool is_needed = name == "cycles/second" || name == "sampling period";
      if (is_needed && !settings.contains(name))
        Fail("line {}: {} is not a number", line_number, name);
      continue;
    }
    // They are negative in the --raw of a comparison.
    const auto cycles = Parse<int64_t>(TakeWord(line));
    const bool is_one_wait = Trim(line).starts_with('@');  // Older rows have no count.
    const std::optional<int64_t> count = is_one_wait ? 1 : Parse<int64_t>(TakeWord(line));
    if (!cycles || !count || TakeWord(line) != "@" || !addresses.ReadStack(line, stack)) {
      Fail("line {} is not a row of a contention profile", line_number);
    }
    const int64_t values[] = {*count, *cycles};
    profile.AddSample(stack, values);
  }
  ApplySettings(settings, profile);
  addresses.ReadMaps(maps);
  return profile;
}

}  // namespace tally::pprof
