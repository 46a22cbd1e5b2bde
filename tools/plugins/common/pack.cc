#include "tools/plugins/common/pack.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "lib/base/byte_coder.h"
#include "lib/base/table_preface.h"

namespace tally::plugins {
namespace {

// Finds the longest earlier copy of the bytes at each position, among the latest that begin alike.
class Matcher {
 public:
  struct Match {
    size_t length = 0;
    size_t distance = 0;
  };
  static constexpr size_t kShortest = 4;

  explicit Matcher(std::string_view bytes) : bytes_(bytes), earlier_(bytes.size()) {}

  Match Find(size_t at) {
    constexpr int kMostTries = 48;
    Match best;
    if (at + kShortest > bytes_.size()) return best;
    for (; noted_ < at; ++noted_) earlier_[noted_] = std::exchange(Latest(noted_), noted_ + 1);
    const std::string_view rest = bytes_.substr(at);
    uint32_t after = Latest(at);
    for (int tries = 0; after != 0 && tries < kMostTries; ++tries, after = earlier_[after - 1]) {
      const char* copy = bytes_.data() + after - 1;
      if (best.length == rest.size() || copy[best.length] != rest[best.length]) continue;
      const size_t length = std::mismatch(rest.begin(), rest.end(), copy).first - rest.begin();
      if (length > best.length) best = {length, at - (after - 1)};
    }
    return best.length >= kShortest ? best : Match();
  }

 private:
  uint32_t& Latest(size_t at) {
    return latest_[std::hash<std::string_view>()(bytes_.substr(at, kShortest)) % latest_.size()];
  }

  std::string_view bytes_;
  size_t noted_ = 0;
  // Both hold positions plus one.
  std::vector<uint32_t> latest_ = std::vector<uint32_t>(1 << 16);
  std::vector<uint32_t> earlier_;
};

class Encoder {
 public:
  void AddByte(ByteKind kind, uint8_t byte) {
    coder_.Code(
        kind, [&](int position, uint32_t) { return (byte >> position & 1) != 0; },
        [&](uint8_t settled) { out_ += static_cast<char>(settled); });
  }

  void AddNumber(size_t number, ByteKind kind, ByteKind later) {
    for (; number >= 0x80; number >>= 7) AddByte(std::exchange(kind, later), number | 0x80);
    AddByte(kind, number);
  }

  std::string Finish() {
    for (int shift = 24; shift >= 0; shift -= 8) out_ += static_cast<char>(coder_.low() >> shift);
    return std::move(out_);
  }

 private:
  ByteCoder coder_;
  std::string out_;
};

}  // namespace

std::string Pack(std::string_view table) {
  const std::string bytes = std::string(kTablePreface).append(table);
  Encoder out;
  out.AddNumber(bytes.size(), ByteKind::kCount, ByteKind::kCount);
  Matcher matcher(bytes);
  size_t written = kTablePreface.size();
  const auto add_new = [&](size_t end) {
    out.AddNumber(end - written, ByteKind::kCount, ByteKind::kCount);
    for (size_t at = written; at < end; ++at) {
      out.AddByte(KindOfByteAfter(bytes[at - 1]), bytes[at]);
    }
  };
  for (size_t at = written; at < bytes.size(); ++at) {
    const Matcher::Match match = matcher.Find(at);
    if (match.length == 0 || matcher.Find(at + 1).length > match.length) continue;
    add_new(at);
    out.AddNumber(match.length, ByteKind::kLength, ByteKind::kLength);
    out.AddNumber(match.distance, ByteKind::kDistance, ByteKind::kDistanceRest);
    written = at + match.length;
    at = written - 1;
  }
  add_new(bytes.size());
  return out.Finish();
}

}  // namespace tally::plugins
