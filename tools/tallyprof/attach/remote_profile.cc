#include "tools/tallyprof/attach/remote_profile.h"

#include <algorithm>

#include "lib/format/proto_fields.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/symbols/symbolizer.h"

namespace tally::launcher {
namespace {

using pprof::Index;

enum Value { kSamples, kCpu, kWall };

// Code that is made at run time is never in the list, and changes all the time.
constexpr int kPausePerRefresh = 20;

}  // namespace

RemoteProfile::RemoteProfile(const Target& target, int64_t period_ns, bool has_wall_time)
    : target_(target), has_wall_time_(has_wall_time), code_(target, profile_), unwinder_(code_) {
  profile_.types = {{"samples", "count"}, {"cpu", "nanoseconds"}};
  if (has_wall_time) profile_.types.push_back({"wall", "nanoseconds"});
  profile_.default_type = kCpu;
  profile_.period_type = profile_.types[kCpu];
  profile_.period = period_ns;
  profile_.time_nanos =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

void RemoteProfile::RefreshCode() {
  const Clock::time_point now = Clock::now();
  if (now < next_refresh_) return;
  has_new_code_ = false;
  const bool has_changed = code_.Refresh();
  next_refresh_ = now + kPausePerRefresh * (Clock::now() - now) * !has_changed;
  if (has_changed) unwinder_.emplace(code_);
}

RemoteProfile::Locations RemoteProfile::Unwind(const StackCopy& copy, bool* is_in_condition_wait) {
  if (has_new_code_) RefreshCode();
  Unwinder::Stack stack = unwinder_->Unwind(copy);
  if (!stack.is_whole) {
    RefreshCode();
    stack = unwinder_->Unwind(copy);
  }
  cut_stacks_ += !stack.is_whole;
  // The kernel's copy ends at a page that was never touched, as in a large buffer. Reading that
  // maps the shared page of zeros there, for the samples to come.
  if (!stack.is_whole && copy.bytes.size() < kStackBytes) {
    target_.ReadMemory(copy.sp() + copy.bytes.size(), kStackBytes);
  }
  Locations locations;
  for (const uint64_t address : stack.addresses) {
    constexpr size_t kFramesInLibrary = 6;
    if (is_in_condition_wait != nullptr && locations.size() < kFramesInLibrary) {
      *is_in_condition_wait |= pprof::Contains(unwinder_->SymbolAt(address), "pthread_cond_");
    }
    locations.push_back(LocationOf(address));
  }
  return locations;
}

// pprof finds names only in sections, which the copy of a library from memory lacks.
Index RemoteProfile::LocationOf(uint64_t address) {
  const Code* code = code_.Find(address);
  const Index mapping = code != nullptr ? code->mapping : pprof::kNone;
  const auto [entry, is_new] =
      locations_.try_emplace({mapping, address}, profile_.locations.size());
  if (!is_new) return entry->second;
  pprof::Location location = {.mapping = mapping, .address = address};
  if (code != nullptr && code->file != nullptr && code->file->is_from_memory) {
    const std::string_view symbol = unwinder_->SymbolAt(address);
    if (!symbol.empty()) location.lines = {{FunctionNamed(symbol)}};
  }
  return profile_.AddLocation(std::move(location));
}

Index RemoteProfile::FunctionNamed(std::string_view symbol) {
  const auto [entry, is_new] =
      functions_.try_emplace(std::string(symbol), profile_.functions.size());
  if (is_new) profile_.AddFunction(pprof::FunctionNamed(symbol));
  return entry->second;
}

RemoteProfile::Locations RemoteProfile::Row(std::string_view name) {
  const Index function = FunctionNamed(name);
  const auto [entry, is_new] =
      locations_.try_emplace({pprof::kNone - 1, function}, profile_.locations.size());
  if (is_new) profile_.AddLocation({.lines = {{function}}});
  return {entry->second};
}

int64_t* RemoteProfile::ValuesOf(const Locations& stack, const std::string& thread,
                                 ThreadState state) {
  std::vector<pprof::Label> labels;
  if (has_wall_time_)
    labels.push_back({std::string(proto::kStateLabel), std::string(NameOf(state))});
  if (!thread.empty()) labels.push_back({std::string(pprof::kThreadLabel), thread});
  const Index label_set = profile_.AddLabels(labels);
  const auto [entry, is_new] = samples_.try_emplace({label_set, stack}, profile_.values.size());
  if (is_new)
    profile_.AddSample(stack, std::vector<int64_t>(profile_.types.size())).labels = label_set;
  return &profile_.values[entry->second];
}

void RemoteProfile::AddCpuTime(const Locations& stack, const std::string& thread, int64_t periods) {
  int64_t* values = ValuesOf(stack, thread, ThreadState::kRunning);
  values[kSamples] += periods;
  values[kCpu] += periods * profile_.period;
  if (has_wall_time_) values[kWall] += periods * profile_.period;
  periods_ += periods;
}

void RemoteProfile::AddWallTime(const Locations& stack, const std::string& thread,
                                ThreadState state, int64_t nanoseconds) {
  if (nanoseconds > 0) ValuesOf(stack, thread, state)[kWall] += nanoseconds;
}

std::string RemoteProfile::Finish(int64_t cpu_time_ns, uint64_t lost_samples) {
  profile_.duration_nanos = (Clock::now() - start_) / std::chrono::nanoseconds(1);
  if (const int64_t rest = cpu_time_ns / profile_.period - periods_; rest > 0) {
    AddCpuTime(Row("[unsampled CPU time]"), "", rest);
  }
  if (lost_samples != 0)
    profile_.lost["samples, for which perf's buffer had no room"] = lost_samples;
  if (cut_stacks_ != 0) {
    profile_.lost["stacks' outer frames, beyond 64 kB or code without unwind data"] = cut_stacks_;
  }
  Symbolize(profile_, *code_.MakeBinaries(), {.program = "", .needs_program = false});
  profile_.CheckLimits();
  return ProtoReport(pprof::View(profile_, {}, pprof::ValueUse::kAll));
}

}  // namespace tally::launcher
