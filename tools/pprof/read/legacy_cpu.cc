// gperftools' binary CPU format, and the output of --raw, which wraps it.
#include <cstring>

#include "lib/format/notes.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/limits.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/read/maps.h"
#include "tools/pprof/read/printed_names.h"
#include "tools/pprof/read/read.h"

namespace tally::pprof {
namespace {

// Words have the size and byte order of the machine that wrote them.
class Words {
 public:
  // The header begins 0, N with N from 3 to 255, so the place of N's one byte tells both.
  static std::optional<Words> Open(std::string_view bytes) {
    const size_t at = bytes.substr(0, 16).find_first_not_of('\0');
    if (at == std::string_view::npos || static_cast<unsigned char>(bytes[at]) < 3) return {};
    if (at != 4 && at != 7 && at != 8 && at != 15) return {};
    return Words(bytes, at < 8 ? 4 : 8, at % 2 == 1);
  }

  uint64_t Next() {
    Need(1);
    uint64_t word = 0;
    for (size_t i = 0; i < size_; ++i) {
      word = word << 8 | static_cast<unsigned char>(rest_[big_endian_ ? i : size_ - 1 - i]);
    }
    rest_.remove_prefix(size_);
    return word;
  }
  void Need(uint64_t words) const {
    if (words > rest_.size() / size_) Fail("the file is cut off before the end of its samples");
  }
  std::string_view rest() const { return rest_; }

 private:
  Words(std::string_view bytes, size_t size, bool big_endian)
      : rest_(bytes), size_(size), big_endian_(big_endian) {}

  std::string_view rest_;
  size_t size_;
  bool big_endian_;
};

void ReadHeader(Words& words, Profile& profile) {
  words.Next();
  const uint64_t length = words.Next();
  const uint64_t version = words.Next();
  const uint64_t microseconds = words.Next();
  if (version != 0 || microseconds > UINT32_MAX) Fail("not a profile: its header is wrong");
  for (uint64_t i = 2; i < length; ++i) words.Next();
  profile.types = {{"samples", "count"}, {"cpu", "nanoseconds"}};
  profile.default_type = 1;
  profile.period_type = profile.types[1];
  profile.period = static_cast<int64_t>(microseconds) * 1000;
}

// The addresses of --raw are already adjusted. gperftools' pprof writes no trailer there.
enum class Records { kProfiler, kRaw, kRawWithoutTrailer };

void ReadRecords(Words& words, Records kind, Profile& profile, AddressTable& addresses) {
  const bool is_raw = kind != Records::kProfiler;
  std::vector<Index> stack;
  while (kind != Records::kRawWithoutTrailer || !words.rest().empty()) {
    const uint64_t count = words.Next();
    const uint64_t depth = words.Next();
    if (depth > kMaxStackDepth) Fail("a stack has more than {} frames", kMaxStackDepth);
    words.Need(depth);
    stack.clear();
    uint64_t leaf = 0;
    for (uint64_t i = 0; i < depth; ++i) {
      const uint64_t address = words.Next();
      if (i == 0) leaf = address;
      if (count == 0 && depth == 1 && leaf == 0) return;
      if (i == 1 && address == leaf && !is_raw) continue;  // Some stack walks repeat the leaf.
      stack.push_back(addresses.LocationOf(i == 0 || is_raw ? address : address - 1));
    }
    int64_t values[2] = {static_cast<int64_t>(count), 0};
    if ((values[0] < 0 && !is_raw) ||
        __builtin_mul_overflow(values[0], profile.period, &values[1])) {
      Fail("a sample count is out of range");
    }
    profile.AddSample(stack, values);
  }
}

Function RawFunction(std::string_view name) {
  const uint64_t address = TakeStartAddress(name);
  Function function = FunctionNamed(name);
  function.address = address;
  return function;
}

// Reads `a--b--c`, outermost first.
std::vector<Line> ReadInlineChain(std::string_view names, Profile& profile,
                                  std::unordered_map<std::string, Index>& functions) {
  std::vector<Line> lines;
  while (!names.empty()) {
    size_t end = names.find("--");
    if (names.substr(0, end).ends_with("operator")) end = names.find("--", end + 2);
    const std::string name(names.substr(0, end));
    names.remove_prefix(end == std::string_view::npos ? names.size() : end + 2);
    const auto [entry, is_new] = functions.try_emplace(name, profile.functions.size());
    if (is_new) profile.AddFunction(RawFunction(name));
    lines.push_back({entry->second});
  }
  return {lines.rbegin(), lines.rend()};
}

}  // namespace

bool IsLegacyCpu(std::string_view bytes) { return Words::Open(bytes).has_value(); }

Profile ReadLegacyCpu(std::string_view bytes) {
  auto words = Words::Open(bytes);
  if (!words) Fail("not a CPU profile");
  Profile profile;
  AddressTable addresses(profile);
  ReadHeader(*words, profile);
  ReadRecords(*words, Records::kProfiler, profile, addresses);
  const std::string_view maps = words->rest();
  if (!maps.empty() && !maps.ends_with('\n') && !maps.ends_with('\0')) {
    Fail("the file is cut off inside its list of mappings");
  }
  addresses.ReadMaps(maps);
  return profile;
}

bool IsRaw(std::string_view bytes) { return bytes.starts_with("--- symbol"); }

Profile ReadRaw(std::string_view bytes) {
  TakeLine(bytes);
  std::unordered_map<uint64_t, std::string_view> names;
  std::string program;
  bool has_end = false;
  for (std::string_view line; line != "---";) {
    if (bytes.empty()) Fail("the file is cut off inside its symbols");
    line = TakeLine(bytes);
    std::string_view rest = line;
    has_end |= line == kBeginNote;
    if (Consume(rest, "binary=")) {
      program = rest;
    } else if (const auto address = ParseHex(TakeWord(rest))) {
      names[*address] = Trim(rest);
    }
  }
  if (bytes.starts_with("--- ")) TakeLine(bytes);

  Profile profile;
  const FileFormat* const text_format = FindAddressText(bytes);
  if (text_format != nullptr) {
    if (has_end && !Trim(bytes).ends_with(kEndNote)) Fail("the file is cut off inside its rows");
    profile = text_format->read(has_end ? bytes.substr(0, bytes.rfind(kEndNote)) : bytes);
  } else if (auto words = Words::Open(bytes)) {
    AddressTable addresses(profile);
    ReadHeader(*words, profile);
    ReadRecords(*words, has_end ? Records::kRaw : Records::kRawWithoutTrailer, profile, addresses);
    if (profile.period <= 1000) {  // The format's stand-in for a period that is not known.
      profile.types.pop_back();
      profile.default_type = 0;
      profile.period_type = {};
      profile.period = 0;
      for (size_t i = 0; i < profile.samples.size(); ++i) profile.values[i] = profile.values[2 * i];
      profile.values.resize(profile.samples.size());
    }
  } else {
    Fail("the file is cut off or damaged: no profile follows its symbols");
  }

  profile.mappings = {{.file = program, .build_id = ""}};
  std::unordered_map<std::string, Index> functions;
  for (Location& location : profile.locations) {
    location.mapping = kNone;
    auto name = names.find(location.address);
    if (name == names.end() && text_format != nullptr) name = names.find(location.address + 1);
    if (name != names.end()) location.lines = ReadInlineChain(name->second, profile, functions);
    if (location.lines.empty())
      location.lines = {{profile.AddFunction(FunctionAt(location.address))}};
  }
  return profile;
}

}  // namespace tally::pprof
