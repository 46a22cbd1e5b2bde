// gperftools' heap text: exact profiles, samples, growth stacks and leaks.
#include <array>
#include <cmath>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/limits.h"
#include "tools/pprof/read/maps.h"
#include "tools/pprof/read/read.h"

namespace tally::pprof {
namespace {

constexpr std::string_view kHeader = "heap profile:";

// Objects and bytes allocated, then objects and bytes in use: the order of the profile's types.
using Counts = std::array<int64_t, 4>;

// Reads `A: B [C: D] @` and leaves the rest in `line`.
std::optional<Counts> TakeCounts(std::string_view& line) {
  if (!Contains(line, "@")) return {};
  const auto objects = Parse<int64_t>(Trim(TakeUntil(line, ':')));
  const auto bytes = Parse<int64_t>(Trim(TakeUntil(line, '[')));
  const auto all_objects = Parse<int64_t>(Trim(TakeUntil(line, ':')));
  const auto all_bytes = Parse<int64_t>(Trim(TakeUntil(line, ']')));
  if (!objects || !bytes || !all_objects || !all_bytes || !Trim(TakeUntil(line, '@')).empty()) {
    return {};
  }
  return Counts{*all_objects, *all_bytes, *objects, *bytes};
}

// The mean number of bytes between samples, or 0 if the profile is exact.
int64_t SamplingRate(std::string_view tag) {
  const std::string_view kind = TakeUntil(tag, '/');
  if (kind == "heapprofile" || kind == "growth" || kind == "growthz") return 0;
  const auto rate = tag.empty() ? 0 : Parse<int64_t>(tag);
  if (rate && *rate >= 0 && (kind == "heap_v2" || kind == "heapz_v2")) return *rate;
  if (rate && *rate >= 0 && kind == "heap") return *rate / 2;
  Fail("the heap profile is of an unknown kind, '{}'", kind.substr(0, 40));
}

// A block of S bytes is sampled with probability 1 - exp(-S / rate).
void Unsample(int64_t& objects, int64_t& bytes, int64_t rate) {
  if (rate <= 1 || objects <= 0 || bytes <= 0) return;
  const double scale = -1 / std::expm1(-static_cast<double>(bytes) / objects / rate);
  for (int64_t* value : {&objects, &bytes}) {
    *value = std::llround(std::min<double>(*value * scale, kMaxTotal));
  }
}

// The lines that precede the header: blank ones, and the writer's warnings.
std::string_view TakePreamble(std::string_view& bytes) {
  const std::string_view all = bytes;
  for (std::string_view rest = bytes; !rest.empty(); bytes = rest) {
    const std::string_view line = Trim(TakeLine(rest));
    if (!line.empty() && !line.starts_with('%')) break;
  }
  return all.substr(0, all.size() - bytes.size());
}

}  // namespace

bool IsHeapText(std::string_view bytes) {
  TakePreamble(bytes);
  return Trim(bytes).starts_with(kHeader);
}

Profile ReadHeapText(std::string_view bytes) {
  Profile profile;
  profile.types = {{"alloc_objects", "count"},
                   {"alloc_space", "bytes"},
                   {"inuse_objects", "count"},
                   {"inuse_space", "bytes"}};
  profile.default_type = 3;
  size_t line_number = 1;
  for (std::string_view preamble = TakePreamble(bytes); !preamble.empty(); ++line_number) {
    std::string_view line = Trim(TakeLine(preamble));
    if (Consume(line, "%warn")) profile.comments.push_back("WARNING: " + std::string(Trim(line)));
  }

  std::string_view header = Trim(TakeLine(bytes));
  const auto totals = Consume(header, kHeader) ? TakeCounts(header) : std::nullopt;
  if (!totals) Fail("the heap profile's first line is cut off or damaged");
  const int64_t rate = SamplingRate(Trim(header));
  profile.period_type = {"space", "bytes"};
  profile.period = rate;

  AddressTable addresses(profile);
  std::vector<Index> stack;
  uint64_t bytes_seen = 0;
  while (!bytes.empty()) {
    ++line_number;
    const std::string_view from_here = bytes;
    std::string_view line = Trim(TakeLine(bytes));
    if (line.empty()) continue;
    if (line.starts_with('#')) {
      ReadNote(line.substr(1), profile);
      continue;
    }
    if (line == "MAPPED_LIBRARIES:" || line == "--- Memory map: ---" || ParseMapping(line)) {
      addresses.ReadMaps(from_here);
      return profile;
    }
    auto counts = TakeCounts(line);
    stack.clear();
    for (auto word = TakeWord(line); counts && !word.empty(); word = TakeWord(line)) {
      const auto address = ParseHex(word);
      if (address) stack.push_back(addresses.LocationOf(*address - 1));
      if (!address) counts.reset();
    }
    if (!counts && bytes.empty()) Fail("the file is cut off in line {}", line_number);
    if (!counts) Fail("line {} is not a row of a heap profile", line_number);
    auto& [all_objects, all_bytes, objects, live_bytes] = *counts;
    bytes_seen += live_bytes;
    Unsample(all_objects, all_bytes, rate);
    Unsample(objects, live_bytes, rate);
    profile.AddSample(stack, *counts);
  }
  if (static_cast<int64_t>(bytes_seen) < totals->back()) {
    Fail("the file is cut off: its rows do not add up to its first line, and no mappings follow");
  }
  return profile;
}

}  // namespace tally::pprof
