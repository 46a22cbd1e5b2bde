#include "tools/pprof/report/places.h"

#include <algorithm>

#include "lib/format/proto_fields.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"

namespace tally::pprof {

std::string PlaceOf(const View& view, const OwnCode& own, std::span<const Index> frames,
                    size_t most_frames) {
  const auto is_own = [&](Index index) {
    const Frame& frame = view.frames[index];
    return own.Has(view.profile.locations[frame.location],
                   {frame.function, frame.file, frame.line});
  };
  const bool has_own = std::ranges::any_of(frames, is_own);
  std::vector<std::string> names;
  for (const Index index : frames) {
    if (names.size() == most_frames) break;
    if (has_own && !is_own(index)) continue;
    const Frame& frame = view.frames[index];
    names.push_back(view.FunctionOf(index).name);
    if (names.size() != 1 || frame.file == 0 || frame.line == 0) continue;
    names.back() += fmt::format(" ({}:{})", BaseName(view.profile.files[frame.file]), frame.line);
  }
  return Printable(Join(names, " < "));
}

LockIdentity::LockIdentity(const Profile& profile, Index label_set)
    : variable(profile.LabelText(label_set, proto::kLockNameLabel)) {
  for (const Label& label : profile.label_sets[label_set]) {
    if (label.key == proto::kLockLabel) address = label.number;
  }
}

std::string LockIdentity::Name() const {
  if (!variable.empty()) return Printable(variable);
  return address == 0 ? "locks that are not told apart" : fmt::format("the lock at {:#x}", address);
}

}  // namespace tally::pprof
