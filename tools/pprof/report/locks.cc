// --locks: each contended lock, with who waited and who held it meanwhile.
#include <algorithm>
#include <functional>
#include <map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/report/places.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

constexpr int64_t kLocksShown = 20;
constexpr size_t kRowsShown = 5;
constexpr size_t kFramesShown = 3;

struct Sum {
  int64_t time = 0;
  int64_t waits = 0;
};
using Rows = std::map<std::string, Sum>;  // By place.

struct Lock {
  LockIdentity identity;
  std::string origin;
  Sum total;
  Rows waiters;
  Rows holders;
};

template <typename Map, typename Size>
auto LargestFirst(const Map& map, Size size) {
  std::vector<const typename Map::value_type*> sorted;
  sorted.reserve(map.size());
  for (const auto& entry : map) sorted.push_back(&entry);
  std::ranges::stable_sort(sorted, std::greater(),
                           [&](const auto* entry) { return std::abs(size(entry->second)); });
  return sorted;
}

class LockTable {
 public:
  explicit LockTable(const View& view)
      : view_(view), profile_(view.profile), own_(profile_, view.options) {
    for (const Stack& stack : view.stacks) Add(stack);
    std::erase_if(locks_, [](const auto& entry) { return entry.second.waiters.empty(); });
  }

  std::string Text() const {
    if (locks_.empty()) return "No thread waited for a lock.\n";
    Sum all;
    for (const auto& [key, lock] : locks_)
      all = {all.time + lock.total.time, all.waits + lock.total.waits};
    std::string out = fmt::format("Total: {} in {}, for {}\n", Time(all.time),
                                  Counted(all.waits, "wait"), Counted(std::ssize(locks_), "lock"));
    auto sorted = LargestFirst(locks_, [](const Lock& lock) { return lock.total.time; });
    const int64_t most = view_.options.node_count.value_or(kLocksShown);
    if (most != 0) sorted.resize(std::min<size_t>(sorted.size(), most));
    for (const auto* entry : sorted) {
      const Lock& lock = entry->second;
      out += fmt::format("\n{}: {} in {}\n", NameOf(lock), Time(lock.total.time),
                         Counted(lock.total.waits, "wait"));
      out += Section("waited", lock.waiters, lock.total.time);
      out += Section("held by", lock.holders, lock.total.time);
      if (lock.holders.empty()) out += "  held by: not known, since no release was seen\n";
    }
    if (sorted.size() < locks_.size()) {
      out += fmt::format("\nThese are {} of {} locks; --nodecount=0 shows all.\n", sorted.size(),
                         locks_.size());
    }
    return out;
  }

 private:
  void Add(const Stack& stack) {
    const auto value = [&](std::string_view name) {
      const auto type = profile_.FindType(name);
      return type ? profile_.Value(stack.sample, *type) : 0;
    };
    const Sum waiting = {value("delay"), value("contentions")};
    const int64_t blocking = value("blocking");
    const bool is_origin = value("locks") > 0;
    if (waiting.time == 0 && waiting.waits == 0 && blocking == 0 && !is_origin) return;

    const LockIdentity identity(profile_, profile_.samples[stack.sample].labels);
    // A variable is the same lock in every run, wherever it lies.
    Lock& lock = locks_[{identity.variable, identity.variable.empty() ? identity.address : 0}];
    lock.identity = identity;
    if (is_origin) lock.origin = Place(stack, 1);
    if (blocking != 0) lock.holders[Place(stack, kFramesShown)].time += blocking;
    if (waiting.time == 0 && waiting.waits == 0) return;
    for (Sum* sum : {&lock.total, &lock.waiters[Place(stack, kFramesShown)]}) {
      *sum = {sum->time + waiting.time, sum->waits + waiting.waits};
    }
  }

  std::string Place(const Stack& stack, size_t most_frames) const {
    return PlaceOf(view_, own_, stack.frames, most_frames);
  }

  static std::string NameOf(const Lock& lock) {
    const LockIdentity& identity = lock.identity;
    const bool needs_origin = identity.variable.empty() && identity.address != 0;
    return identity.Name() +
           (needs_origin && !lock.origin.empty() ? ", first taken in " + lock.origin : "");
  }

  std::string Section(std::string_view title, const Rows& rows, int64_t whole) const {
    const auto sorted = LargestFirst(rows, [](const Sum& sum) { return sum.time; });
    const size_t shown =
        view_.options.node_count == 0 ? sorted.size() : std::min(sorted.size(), kRowsShown);
    std::string out;
    for (const auto* entry : std::span(sorted).first(shown)) {
      const auto& [place, sum] = *entry;
      out += fmt::format("  {:<7} {:>9} {:>6} {:>8}  {}\n", std::exchange(title, ""),
                         Time(sum.time), Percent(sum.time, whole),
                         sum.waits != 0 ? fmt::format("{}x", sum.waits) : "", place);
    }
    if (shown < sorted.size()) out += fmt::format("{:36}and {} more\n", "", sorted.size() - shown);
    return out;
  }

  std::string Time(int64_t time) const { return Scaled(time, "nanoseconds", view_.options.unit); }
  static std::string Counted(int64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  }

  const View& view_;
  const Profile& profile_;
  const OwnCode own_;
  std::map<std::pair<std::string, int64_t>, Lock> locks_;
};

}  // namespace

std::string LocksReport(const View& view) {
  if (!view.profile.FindType("delay")) {
    Fail("the profile has no waits for locks: record it with `tallyprof --contention`");
  }
  return LockTable(view).Text();
}

}  // namespace tally::pprof
