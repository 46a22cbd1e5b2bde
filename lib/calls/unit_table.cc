#include "lib/calls/unit_table.h"

#include <algorithm>
#include <cstring>

#include "lib/base/arena.h"
#include "lib/base/byte_coder.h"
#include "lib/base/hash.h"
#include "lib/base/mapped_vector.h"
#include "lib/base/pointer_set.h"
#include "lib/base/table_preface.h"

namespace tally::plugin {
namespace {

constexpr size_t kMostUnpackedBytes = size_t{1} << 30;

constinit PointerSet<const char> files;
constinit PointerSet<const Place> functions;

// Gives zeros once it has failed.
class Input {
 public:
  explicit Input(std::span<const uint8_t> bytes) : rest_(bytes) {}

  std::span<const uint8_t> Bytes(size_t count) {
    if (!Require(count <= rest_.size())) return {};
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

  uint64_t Number() {
    uint64_t number = 0;
    for (int shift = 0; Require(shift < 64 && !rest_.empty()); shift += 7) {
      const uint8_t byte = Bytes(1)[0];
      number |= uint64_t{byte & 0x7fu} << shift;
      if (byte < 0x80) return number;
    }
    return 0;
  }

  uint64_t Difference() {
    const uint64_t zigzag = Number();
    return (zigzag >> 1) ^ -(zigzag & 1);
  }

  std::string_view Text() {
    const auto text = Bytes(std::find(rest_.begin(), rest_.end(), 0) - rest_.begin() + 1);
    if (text.empty()) return {};
    return {reinterpret_cast<const char*>(text.data()), text.size() - 1};
  }

  // Reads a length, and then that many of whatever `read` returns.
  template <typename Read, typename T = decltype(std::declval<Read>()())>
  std::span<const T> List(Read read) {
    const size_t count = Number();
    T* items = count != 0 && Require(count <= rest_.size()) ? NewArrayForever<T>(count) : nullptr;
    if (count == 0 || !Require(items != nullptr)) return {};
    std::generate_n(items, count, read);
    return {items, count};
  }

  template <typename T>
  const T& Pick(std::span<const T> list, uint64_t index) {
    static constexpr T kNothing = {};
    return Require(index < list.size()) ? list[index] : kNothing;
  }

  bool Require(bool condition) {
    if (!condition) failed_ = true, rest_ = {};
    return condition;
  }
  bool failed() const { return failed_; }

 private:
  std::span<const uint8_t> rest_;
  bool failed_ = false;
};

class Decoder {
 public:
  explicit Decoder(std::span<const uint8_t> packed) : rest_(packed) {
    for (size_t count = 0; count < sizeof window_; ++count) Shift();
  }

  uint8_t Byte(ByteKind kind) {
    return coder_.Code(
        kind, [&](int, uint32_t middle) { return window_ <= middle; }, [&](uint8_t) { Shift(); });
  }

  size_t Number(ByteKind kind, ByteKind later) {
    size_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = Byte(shift == 0 ? kind : later);
      number |= size_t{byte & 0x7fu} << shift;
      if (byte < 0x80) break;
    }
    return number;
  }

  bool has_run_out() const { return has_run_out_; }

 private:
  void Shift() {
    has_run_out_ = rest_.empty();
    window_ = window_ << 8 | (has_run_out_ ? 0 : rest_.front());
    if (!has_run_out_) rest_ = rest_.subspan(1);
  }

  ByteCoder coder_;
  std::span<const uint8_t> rest_;
  uint32_t window_ = 0;
  bool has_run_out_ = false;
};

bool Unpack(std::span<const uint8_t> packed, MappedVector<uint8_t>& out) {
  alignas(Decoder) static constinit char room[sizeof(Decoder)] = {};  // Too much for a small stack.
  Decoder& in = *new (room) Decoder(packed);
  const size_t size = in.Number(ByteKind::kCount, ByteKind::kCount);
  const auto is_sound = [&] { return !in.has_run_out() && !out.failed(); };
  for (const char letter : kTablePreface) out.Push(letter);
  while (size <= kMostUnpackedBytes && is_sound()) {
    for (size_t left = in.Number(ByteKind::kCount, ByteKind::kCount); left > 0 && is_sound();
         --left) {
      out.Push(in.Byte(KindOfByteAfter(out.back())));
    }
    if (out.size() >= size) break;
    const size_t length = in.Number(ByteKind::kLength, ByteKind::kLength);
    const size_t distance = in.Number(ByteKind::kDistance, ByteKind::kDistanceRest);
    if (distance - 1 >= out.size() || length - 1 >= size - out.size()) return false;
    for (size_t left = length; left > 0 && is_sound(); --left) {
      out.Push(uint8_t{out[out.size() - distance]});
    }
  }
  return is_sound() && out.size() == size;
}

const char* InternFile(std::string_view path) {
  const uint64_t hash = HashBytes(path.data(), path.size());
  if (const char* known = files.Find(hash, [&](const char& text) { return path == &text; })) {
    return known;
  }
  const char* copy = CopyForever(path);
  return files.Insert(hash, copy) ? copy : nullptr;
}

const Place* InternFunction(std::string_view symbol, const char* file, uint32_t line) {
  const uint64_t hash = HashBytes(symbol.data(), symbol.size(), reinterpret_cast<uintptr_t>(file));
  const Place* known = functions.Find(hash, [&](const Place& other) {
    return other.file == file && other.line == line && symbol == other.symbol;
  });
  if (known != nullptr) return known;
  auto* fresh = NewForever<Place>(nullptr, CopyForever(symbol), file, line);
  if (fresh == nullptr || fresh->symbol == nullptr) return nullptr;
  fresh->start = fresh;
  return functions.Insert(hash, fresh) ? fresh : nullptr;
}

}  // namespace

std::optional<UnitTable> ReadUnitTable(std::span<const uint8_t> packed,
                                       const SignalSafeLock::Guard&) {
  MappedVector<uint8_t> bytes;
  if (!Unpack(packed, bytes)) return std::nullopt;
  Input in(std::span(bytes.begin(), bytes.size()).subspan(kTablePreface.size()));
  const auto present = [&](auto* pointer) { return in.Require(pointer != nullptr), pointer; };

  const auto paths = in.List([&] { return present(InternFile(in.Text())); });
  const auto starts = in.List([&] {
    const std::string_view symbol = in.Text();
    const char* file = in.Pick(paths, in.Number());
    return present(InternFunction(symbol, file, in.Number()));
  });

  UnitTable table;
  uint64_t caller = 0, site = 0, callee = 0, edge = 0;
  table.sites = in.List([&] {
    UnitTable::Site read = {{}, 0, static_cast<abi::SiteKind>(in.Number())};
    if (read.kind < abi::SiteKind::kPlain) return read;
    const Place* start = in.Pick(starts, caller += in.Difference());
    if (start == nullptr) return read;
    const char* file = in.Pick(paths, in.Number());
    read.place = {start, start->symbol, file, static_cast<uint32_t>(start->line + in.Difference())};
    if (read.kind == abi::SiteKind::kDirectTail) read.callee_hash = in.Number();
    return read;
  });
  const auto edges = in.List([&] {
    return UnitTable::Edge{&in.Pick(table.sites, site += in.Difference()),
                           in.Pick(starts, callee += in.Difference())};
  });
  const auto read_terms = [&] {
    return in.List([&] {
      return UnitTable::Term{&in.Pick(edges, edge += in.Difference()), in.Number()};
    });
  };
  table.counters = in.List(read_terms);
  table.entries = in.List([&] {
    return UnitTable::Entry{in.Pick(starts, in.Number()), read_terms()};
  });
  return in.failed() ? std::nullopt : std::optional(table);
}

}  // namespace tally::plugin
