// A timeline as its outputs draw it: filtered, in order, and with each call under its caller.
#pragma once

#include <string>
#include <vector>

#include "tools/pprof/report/view.h"

namespace tally::pprof {

// A call, or the time for which samples in a row had a function at the same place in their stacks.
// It lies within its parent, and overlaps no other bar of its track and depth.
struct Bar {
  int64_t start;
  int64_t end;
  Index frame;
  const Event* call = nullptr;
  Index parent = kNone;
  Index depth = 0;
  Index track = 0;  // Above 0 beside calls on another stack, as of a fiber or a signal handler.
};

// A sample or a lock wait.
struct Stretch {
  const Event* event;
  std::span<const Index> frames;  // Leaf first.
  Index labels;
  Index state;  // In kStateNames.
  // Samples may overlap, so each also has its part of the time, which may be empty.
  int64_t start;
  int64_t end;
};

// Each list goes by start, and a parent comes before its children.
struct LaneView {
  const Lane* lane;
  std::vector<Bar> calls;
  std::vector<Stretch> samples;
  std::vector<Stretch> waits;

  std::string Title() const;
  std::vector<Bar> SampledBars(const View& view) const;
};

// The lanes that have anything to show. The view must be made with ValueUse::kAll. Fails, with the
// way to get one, if the profile has no timeline.
std::vector<LaneView> LayOutTimeline(const View& view);

// One sentence on what the timeline holds, and so on what it has left out.
std::string TimelineSummary(const Profile& profile);

}  // namespace tally::pprof
