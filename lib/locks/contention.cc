#include "lib/locks/contention.h"

#include "lib/format/mappings.h"
#include "lib/format/proto_writer.h"
#include "lib/locks/watch.h"
#include "lib/timeline/timeline.h"

namespace tally::locks {
namespace {

constinit int64_t watched_since = 0;  // On CLOCK_REALTIME.

enum class Since { kProfileStart, kProcessStart };

template <typename Visitor>
void ForEachSample(Since since, Visitor visit) {
  for (const Record* record = FirstRecord(); record != nullptr; record = record->next) {
    const bool is_whole = since == Since::kProcessStart || record->role == Role::kOrigin;
    const uint64_t count = record->count - (is_whole ? 0 : record->count_before);
    const uint64_t time = record->nanoseconds - (is_whole ? 0 : record->nanoseconds_before);
    if (count == 0 && time == 0) continue;
    LockSample sample = {record->stack(), record->thread, StableAddress(~record->key)};
    sample.is_origin = record->role == Role::kOrigin;
    if (record->role == Role::kWaiter) sample.waits = count;
    (record->role == Role::kWaiter ? sample.delay_ns : sample.blocking_ns) = time;
    visit(sample);
  }
}

void Write(Since since, ProfileWriter& writer) {
  ForEachSample(since, [&](const LockSample& sample) { writer.Add(sample); });
  if (const uint64_t lost = UnrecordedWaits()) writer.AddLost(lost, "waits, for lack of memory");
}

}  // namespace

void Contention::Initialize(const Settings& settings) {
  watched_since = Nanoseconds(CLOCK_REALTIME);
  are_watched = settings.contention;
}

void Contention::Start(const Settings& settings) {
  running_ = settings.contention;
  Collect();
  for (Record* record = FirstRecord(); running_ && record != nullptr; record = record->next) {
    record->count_before = record->count;
    record->nanoseconds_before = record->nanoseconds;
  }
}

void Contention::ForgetParent() {
  if (!are_watched) return;
  ForgetWaitsAfterFork();
  watched_since = Nanoseconds(CLOCK_REALTIME);
  for (Record* record = FirstRecord(); record != nullptr; record = record->next) {
    if (record->count == 0 && record->nanoseconds == 0) continue;  // The page stays shared.
    record->count = 0;
    record->nanoseconds = 0;
  }
}

void Contention::Collect() {
  if (!running_) return;
  ChargeWaitsSoFar();
  if (timeline::is_on) AddPresentWaitsToTimeline();
}

bool Contention::HasData() const {
  bool has_any = false;
  if (running_) ForEachSample(Since::kProfileStart, [&](const LockSample&) { has_any = true; });
  return has_any;
}

void Contention::Describe(CpuProfileHeader& header) const {
  if (running_) header.extra.locks = header.needs_proto = true;
}

void Contention::WriteTo(ProfileWriter& writer) const {
  if (running_) Write(Since::kProfileStart, writer);
}

void AppendText(Buffer& out) {
  ChargeWaitsSoFar();
  out << "--- contention\ncycles/second = 1000000000\nsampling period = 1\nms since reset = "
      << std::max<int64_t>(Nanoseconds(CLOCK_REALTIME) - watched_since, 0) / 1'000'000 << '\n';
  ForEachSample(Since::kProcessStart, [&](const LockSample& sample) {
    if (sample.waits == 0) return;
    out << sample.delay_ns << ' ' << sample.waits << " @";
    for (const uintptr_t address : sample.stack) out << " 0x" << Hex{address};
    out << '\n';
  });
  out << "--- Memory map: ---\n" << kBeginNote << '\n';
  AppendMappingLines(out);
  out << kEndNote << '\n';
}

bool AppendProto(Buffer& out) {
  ChargeWaitsSoFar();
  const int64_t duration = std::max<int64_t>(Nanoseconds(CLOCK_REALTIME) - watched_since, 0);
  const CpuProfileHeader header = {
      1, watched_since, duration, {.locks = true, .only_locks = true}, true};
  ProtoWriter writer(out, header);
  Write(Since::kProcessStart, writer);
  return writer.Finish() != 0;
}

}  // namespace tally::locks
