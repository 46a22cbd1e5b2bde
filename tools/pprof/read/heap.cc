// gperftools' heap text: exact profiles, samples, growth stacks and leaks.
#include <algorithm>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/read/heap_counts.h"
#include "tools/pprof/read/heap_notes.h"
#include "tools/pprof/read/maps.h"
#include "tools/pprof/read/read.h"

namespace tally::pprof {
namespace {

constexpr std::string_view kHeader = "heap profile:";

// Reads `A: B [C: D] @` and leaves the rest in `line`.
std::optional<HeapCounts> TakeCounts(std::string_view& line) {
  const auto counts = TakeHeapCounts(line);
  return Consume(line, "@") ? counts : std::nullopt;
}

// Rounded up, which keeps it in the range of the blocks' sizes.
int64_t MeanSize(const HeapCounts& counts) {
  const int64_t objects = counts[0], bytes = counts[1];
  return objects > 0 && bytes > 0 ? (bytes - 1) / objects + 1 : 0;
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
  std::string_view preamble = TakePreamble(bytes);
  auto [rows, maps] = SplitAtMaps(bytes);
  std::string_view header = Trim(TakeLine(rows));
  const auto totals = Consume(header, kHeader) ? TakeCounts(header) : std::nullopt;
  if (!totals) Fail("the heap profile's first line is cut off or damaged");
  const int64_t rate = SamplingRate(Trim(header));
  Profile profile = HeapProfile(rate);
  size_t line_number = 2;
  for (; !preamble.empty(); ++line_number) {
    std::string_view line = Trim(TakeLine(preamble));
    if (Consume(line, "%warn")) profile.comments.push_back("WARNING: " + std::string(Trim(line)));
  }

  AddressTable addresses(profile);
  std::vector<Index> stack;
  std::vector<int64_t> sizes;
  HeapCounts sum{};
  for (; !rows.empty(); ++line_number) {
    std::string_view line = Trim(TakeLine(rows));
    if (line.empty()) continue;
    if (Consume(line, "#")) {
      ReadNote(line, profile);
      continue;
    }
    const auto counts = TakeCounts(line);
    if (!counts || !addresses.ReadStack(line, stack)) {
      Fail("line {} is not a row of a heap profile", line_number);
    }
    AddCounts(sum, *counts);
    sizes.push_back(MeanSize(*counts));
    profile.AddSample(stack, rate > 1 ? Unsampled(*counts, rate) : *counts);
  }
  if (maps.empty() && !std::ranges::equal(sum, *totals, std::greater_equal())) {
    Fail("the file is cut off: its rows do not add up to its first line, and no mappings follow");
  }
  addresses.ReadMaps(maps);
  ReadHeapNotes(maps, sizes, profile);
  return profile;
}

}  // namespace tally::pprof
