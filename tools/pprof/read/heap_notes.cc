#include "tools/pprof/read/heap_notes.h"

#include <algorithm>
#include <array>

#include "lib/format/size_ranges.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/limits.h"

namespace tally::pprof {
namespace {

constexpr size_t kMostSnapshots = 100'000;

class NoteReader {
 public:
  NoteReader(std::span<const int64_t> sizes, Profile& profile) : sizes_(sizes), profile_(profile) {}

  void Read(std::string_view note) {
    keyword_ = TakeWord(note);
    if (keyword_ == "sizes") LabelSizes();
    if (keyword_ == "temporaries") AddTemporaryTypes();
    if (keyword_ == "temporary") ReadTemporary(note);
    if (keyword_ == "snapshot" || keyword_ == "peak") ReadSnapshot(note);
  }

 private:
  int64_t Number(std::string_view word) const {
    const auto number = Parse<int64_t>(word);
    if (!number) Fail("a note '{}' of the heap profile is damaged", keyword_);
    return std::clamp<int64_t>(*number, 0, kMaxTotal);
  }

  Index Row(std::string_view word) const {
    const int64_t row = Number(word);
    if (row >= std::ssize(sizes_)) Fail("a note '{}' names a row that the file lacks", keyword_);
    return row;
  }

  void LabelSizes() {
    constexpr int kLastRange = 62;
    std::array<Index, kLastRange + 1> labels{};
    for (size_t row = 0; row < sizes_.size(); ++row) {
      const int range = std::min(SizeRangeOf(sizes_[row]), kLastRange);
      if (labels[range] == 0) {
        labels[range] =
            profile_.AddLabels({{std::string(kSizeLabel), "", int64_t{1} << range, "bytes"}});
      }
      profile_.samples[row].labels = labels[range];
    }
  }

  void AddTemporaryTypes() {
    if (profile_.FindType(kTemporaryType)) return;
    const size_t width = profile_.types.size();
    std::vector<int64_t> values(sizes_.size() * (width + 2));
    for (size_t row = 0; row < sizes_.size(); ++row) {
      std::copy_n(&profile_.values[row * width], width, &values[row * (width + 2)]);
    }
    profile_.values = std::move(values);
    for (const std::string_view name : {kTemporaryType, kImmediateType}) {
      profile_.types.push_back({std::string(name), "count"});
    }
  }

  void ReadTemporary(std::string_view words) {
    AddTemporaryTypes();
    const size_t end = (Row(TakeWord(words)) + size_t{1}) * profile_.types.size();
    profile_.values[end - 2] = Number(TakeWord(words));
    profile_.values[end - 1] = Number(TakeWord(words));
  }

  void ReadSnapshot(std::string_view words) {
    if (profile_.history.size() == kMostSnapshots) {
      Fail("the heap profile has more than {} snapshots", kMostSnapshots);
    }
    HeapSnapshot& snapshot = profile_.history.emplace_back();
    snapshot.is_peak = keyword_ == "peak";
    for (int64_t* field : {&snapshot.time, &snapshot.bytes, &snapshot.highest}) {
      *field = Number(TakeWord(words));
    }
    for (auto word = TakeWord(words); !word.empty(); word = TakeWord(words)) {
      const Index row = Row(TakeUntil(word, ':'));
      snapshot.shares.push_back({row, Number(word)});
    }
  }

  std::span<const int64_t> sizes_;
  Profile& profile_;
  std::string_view keyword_;
};

}  // namespace

void ReadHeapNotes(std::string_view text, std::span<const int64_t> sizes, Profile& profile) {
  NoteReader reader(sizes, profile);
  while (!text.empty()) {
    if (std::string_view line = TakeLine(text); Consume(line, "#")) reader.Read(line);
  }
  std::ranges::stable_sort(profile.history, {}, &HeapSnapshot::time);
}

}  // namespace tally::pprof
