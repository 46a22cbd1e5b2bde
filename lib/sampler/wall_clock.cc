#include "lib/sampler/wall_clock.h"

#include "lib/base/hash.h"
#include "lib/calls/shadow_reader.h"

namespace tally::wall_clock {
namespace {

// Reading a name takes three system calls, which a thousand busy threads make costly.
constexpr int64_t kNameLifetime = kNanosecondsPerSecond / 4;

constinit uintptr_t frames[kMostFrames] = {};

// Where one thread has been since it last moved.
class Stay final : public ThreadPart {
 public:
  static constexpr Slot kSlot = kWallClock;

  void Charge(Thread& thread, SampleTable& table, std::span<uintptr_t> stack, int64_t nanoseconds,
              const StateGuard& guard) {
    const uint64_t hash = HashBytes(stack.data(), stack.size_bytes());
    name_age_ += nanoseconds;
    if (place_ == nullptr || hash != hash_) {
      if (place_ != nullptr && name_age_ >= kNameLifetime) {
        thread.ReadName(guard);
        name_age_ = 0;
      }
      Flush(thread, &table);
      StabilizeStack(stack);
      place_ = table.Add({stack, "", 0, 0});
      table_ = &table;
      hash_ = hash;
    }
    nanoseconds_ += nanoseconds;
  }

  void Flush(const Thread& thread, SampleTable* table) {
    if (place_ != nullptr && table != nullptr) {
      table->Add({place_->stack, thread.name(), 0, static_cast<uint64_t>(nanoseconds_)});
    }
    place_ = nullptr;
    nanoseconds_ = 0;
  }

  void OnEnded(Thread& thread, const StateGuard&) override {
    Flush(thread, table_);
    name_age_ = kNameLifetime;
  }

 private:
  SampleTable* table_ = nullptr;
  const TimeSample* place_ = nullptr;  // An entry of table_ that holds the stack.
  uint64_t hash_ = 0;
  int64_t nanoseconds_ = 0;
  int64_t name_age_ = kNameLifetime;
};

}  // namespace

void ChargeAllThreads(SampleTable& table, int64_t nanoseconds, uintptr_t outside,
                      const StateGuard& guard) {
  Thread::ForEach(guard, [&](Thread& thread) {
    auto* stay = thread.IsRunning() && !thread.unsampled ? thread.GetOrMake<Stay>(guard) : nullptr;
    if (stay == nullptr) return;
    size_t depth = ReadShadowStack(thread, frames, guard);
    if (depth == 0) frames[depth++] = outside;
    stay->Charge(thread, table, {frames, depth}, nanoseconds, guard);
  });
}

void Flush(SampleTable* table, const StateGuard& guard) {
  Thread::ForEach(guard, [&](Thread& thread) {
    auto* stay = thread.Get<Stay>();
    if (stay == nullptr) return;
    if (table != nullptr) thread.ReadName(guard);
    stay->Flush(thread, table);
  });
}

}  // namespace tally::wall_clock
