// --raw: gperftools' symbolized format.
#include <map>

#include "lib/format/notes.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/report/reports.h"

namespace tally::pprof {
namespace {

// The format keys names by address, but profiles that were summed may use one address for two
// things, and some have none.
class RawSymbols {
 public:
  explicit RawSymbols(const View& view) : view_(view) {}

  std::vector<uint64_t> AddressesOf(const Stack& stack) {
    std::vector<uint64_t> addresses;
    ForEachLocation(view_, stack, [&](std::span<const Index> frames) {
      const auto [entry, is_new] = addresses_.try_emplace({frames.front(), frames.back()});
      if (is_new) entry->second = Add(frames);
      addresses.push_back(entry->second);
    });
    return addresses;
  }

  // gperftools' pprof looks up the first address of a heap stack as it is, and the others less one.
  std::string Text(bool repeats_at_return_address) {
    std::string out =
        fmt::format("--- symbol\nbinary={}\n{}\n", Printable(view_.profile.Program()), kBeginNote);
    for (const auto& [address, names] : names_) {
      out += fmt::format("0x{:016x} {}\n", address, names);
      if (repeats_at_return_address && !names_.contains(address + 1)) {
        out += fmt::format("0x{:016x} {}\n", address + 1, names);
      }
    }
    return out + "---\n";
  }

 private:
  uint64_t Add(std::span<const Index> frames) {
    std::string names;
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      const Function& function = view_.FunctionOf(*frame);
      const bool is_address = IsAddressName(function.name);
      names +=
          (names.empty() ? "" : "--") + Printable(is_address ? function.name : function.full_name);
    }
    uint64_t address = view_.profile.locations[view_.frames[frames.front()].location].address;
    while (address == 0 || names_.try_emplace(address, names).first->second != names)
      address = spare_ += 2;
    return address;
  }

  const View& view_;
  std::map<std::pair<Index, Index>, uint64_t> addresses_;
  std::map<uint64_t, std::string> names_;
  uint64_t spare_ = 0;
};

void AppendWords(std::string& out, std::initializer_list<uint64_t> words) {
  out.append(reinterpret_cast<const char*>(words.begin()), words.size() * sizeof(uint64_t));
}

std::string RawCpu(const View& view, RawSymbols& symbols) {
  const Index type = view.profile.FindType("samples").value_or(view.type);
  const bool has_period =
      view.profile.types[type].name == "samples" && view.nanoseconds_per_sample > 1000;
  std::string out = "--- profile\n";
  AppendWords(out, {0, 3, 0,
                    has_period ? static_cast<uint64_t>(view.nanoseconds_per_sample / 1000) : 1, 0});
  for (const Stack& stack : view.stacks) {
    const int64_t value = view.profile.Value(stack.sample, type);
    if (value == 0) continue;
    const std::vector<uint64_t> addresses = symbols.AddressesOf(stack);
    AppendWords(out, {static_cast<uint64_t>(value), addresses.size()});
    for (const uint64_t address : addresses) AppendWords(out, {address});
  }
  AppendWords(out, {0, 1, 0});
  return out;
}

std::string ReturnAddresses(const Stack& stack, RawSymbols& symbols) {
  std::string out;
  for (const uint64_t address : symbols.AddressesOf(stack))
    out += fmt::format(" {:#010x}", address + 1);
  return out;
}

// At one cycle to the nanosecond.
std::string RawContention(const View& view, Index waits, Index delay, RawSymbols& symbols) {
  std::string out = "--- contention\ncycles/second = 1000000000\nsampling period = 1\n";
  for (const Stack& stack : view.stacks) {
    out += fmt::format("{} {} @{}\n", view.profile.Value(stack.sample, delay),
                       view.profile.Value(stack.sample, waits), ReturnAddresses(stack, symbols));
  }
  return fmt::format("--- contention\n{}{}\n", out, kEndNote);
}

std::string RawHeap(const View& view, RawSymbols& symbols) {
  std::vector<std::optional<Index>> types;
  for (const char* name : {"inuse_objects", "inuse_space", "alloc_objects", "alloc_space"}) {
    types.push_back(view.profile.FindType(name));
  }
  const auto counts = [](const std::vector<int64_t>& n) {
    return fmt::format("{:6}: {:8} [{:6}: {:8}] @", n[0], n[1], n[2], n[3]);
  };
  std::vector<int64_t> totals(types.size()), values(types.size());
  std::string rows;
  for (const Stack& stack : view.stacks) {
    for (size_t i = 0; i < types.size(); ++i) {
      totals[i] += values[i] = types[i] ? view.profile.Value(stack.sample, *types[i]) : 0;
    }
    rows += counts(values) + ReturnAddresses(stack, symbols) + '\n';
  }
  return fmt::format("heap profile: {} heapprofile\n{}{}\n", counts(totals), rows, kEndNote);
}

}  // namespace

std::string RawReport(const View& view) {
  RawSymbols symbols(view);
  const bool is_heap = view.profile.FindType("inuse_space").has_value();
  const auto waits = view.profile.FindType("contentions"), delay = view.profile.FindType("delay");
  const bool is_contention = view.kind.topic == Topic::kContention && waits && delay &&
                             view.profile.types[*delay].unit == "nanoseconds";
  const std::string body = is_heap         ? RawHeap(view, symbols)
                           : is_contention ? RawContention(view, *waits, *delay, symbols)
                                           : RawCpu(view, symbols);
  return symbols.Text(is_heap || is_contention) + body;
}

}  // namespace tally::pprof
