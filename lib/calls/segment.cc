#include "lib/calls/segment.h"

#include <algorithm>

#include "lib/base/arena.h"
#include "lib/base/pointer_set.h"
#include "lib/calls/unreturned.h"

namespace tally {
namespace {

using Guard = SignalSafeLock::Guard;

constexpr size_t kFirstCapacity = 16;

// It takes the place of a frame, just below the sentinel.
struct Header {
  Segment* segment;
};

// Shared by all threads, since a fiber may be resumed by any of them.
constinit SignalSafeLock lock;
constinit PointerSet<Segment> by_root;
constinit Segment* pool = nullptr;
constinit std::atomic<Segment*> all = nullptr;

}  // namespace

Segment::Place Segment::Place::Held(const ThreadTop& holder) {
  Place place;
  place.bits_ =
      uint64_t{holder.thread_number} << kAddressBits | reinterpret_cast<uintptr_t>(&holder) | kHeld;
  return place;
}

Segment::Place Segment::Place::Parked(const Frame* top, uint16_t thread_number) {
  Place place;
  place.bits_ = uint64_t{thread_number} << kAddressBits | reinterpret_cast<uintptr_t>(top);
  return place;
}

ThreadTop* Segment::Place::holder() const {
  return (bits_ & kHeld) != 0 ? reinterpret_cast<ThreadTop*>(address()) : nullptr;
}

Frame* Segment::Place::parked_top() const {
  return (bits_ & kHeld) == 0 ? reinterpret_cast<Frame*>(address()) : nullptr;
}

Segment* Segment::Of(const Frame* top) {
  if (top == ThreadTop::Nowhere()) return nullptr;
  while (!top->is_sentinel()) --top;
  return reinterpret_cast<const Header*>(top - 1)->segment;
}

Segment* Segment::FromPool() {
  const Guard guard(lock);
  if (pool != nullptr) return std::exchange(pool, pool->next_in_pool_);
  auto* fresh = NewForever<Segment>();
  if (fresh == nullptr) return nullptr;
  fresh->next_of_all_ = all;
  all = fresh;
  return fresh;
}

bool Segment::Open(Kind kind, uintptr_t root_cfa, const ThreadTop& thread) {
  if (Frame* none = nullptr; sentinel() == nullptr && !Reallocate(kFirstCapacity, none))
    return false;
  kind_ = kind;
  root_cfa_ = root_cfa;
  // A first call on the thread's own stack has a distance, and so takes the fast path next time.
  sentinel()->tagged_sp = kind == Kind::kThread ? root_cfa : 0;
  place_.store(Place::Parked(sentinel(), thread.thread_number), std::memory_order_release);
  return true;
}

bool Segment::Close() {
  const bool was_open = place_.exchange(Place()) != Place();
  if (listed_at_ != 0) {
    const Guard guard(lock);
    if (const uintptr_t cfa = listed_at_.exchange(0)) by_root.Erase(HashWord(cfa), this);
  }
  return was_open;
}

void Segment::ReturnToPool() {
  const Guard guard(lock);
  next_in_pool_ = std::exchange(pool, this);
}

void Segment::List() {
  const Guard guard(lock);
  if (listed_at_ != 0) return;
  const uintptr_t cfa = root_cfa_;
  // In the opposite order to Close, so that one of the two sees the other.
  listed_at_ = cfa;
  if (place_.load() == Place()) {
    listed_at_ = 0;
    return;
  }
  const auto began_there = [&](const Segment& other) { return other.listed_at_ == cfa; };
  if (Segment* dead = by_root.Find(HashWord(cfa), began_there)) {
    unreturned::NoteStillOpen(dead->ParkWhereverHeld().parked_top());
    by_root.Erase(HashWord(cfa), dead);
    dead->listed_at_ = 0;
    if (dead->Close()) dead->next_in_pool_ = std::exchange(pool, dead);
  }
  if (!by_root.Insert(HashWord(cfa), this)) listed_at_ = 0;
}

Segment* Segment::Find(uintptr_t cfa, uintptr_t return_address, const Guard&) {
  return by_root.Find(HashWord(cfa), [&](const Segment& open) {
    return open.listed_at_ == cfa && open.sentinel()[1].call_site == return_address;
  });
}

SignalSafeLock& Segment::ListLock() { return lock; }

void Segment::NoteOpenFramesOfAll() {
  for (const Segment* segment = all; segment != nullptr; segment = segment->next_of_all_) {
    unreturned::NoteStillOpen(segment->Top());
  }
}

// It fails if another thread has taken it, or has parked it on the way to that.
void Segment::Park(const ThreadTop& holder, Frame* top) {
  Place held = Place::Held(holder);
  place_.compare_exchange_strong(held, Place::Parked(top, holder.thread_number));
}

// The top goes first, so that a segment is never held by a thread whose top is elsewhere.
bool Segment::Take(ThreadTop& taker, Claim claim) {
  for (;;) {
    Place place = claim == Claim::kRunning ? ParkWhereverHeld() : place_.load();
    if (place.parked_top() == nullptr ||
        (claim == Claim::kIfLeftByUs && place.thread_number() != taker.thread_number)) {
      return false;
    }
    taker.frame.store(place.parked_top(), std::memory_order_release);
    if (place_.compare_exchange_strong(place, Place::Held(taker))) return true;
  }
}

bool Segment::IsHeldBy(const ThreadTop& thread) const {
  return place_.load() == Place::Held(thread);
}

Frame* Segment::Top() const {
  Frame* top = nullptr;
  Observe(top);
  return top;
}

bool Segment::MakeRoom(Frame*& top, const SignalsBlocked&) {
  DropRepeats(top);
  const size_t used = top - sentinel() + 1;
  return used <= capacity_ / 2 || Reallocate(2 * capacity_, top) || used < capacity_;
}

// The holder may park it, leave and come back between two readings. If its top stays away, a
// handler has jumped out of a switch, and the frames are lost.
Segment::Place Segment::Observe(Frame*& top) const {
  for (int attempts = 0;; ++attempts) {
    const Place place = place_;
    top = place.holder() != nullptr ? place.holder()->frame.load() : place.parked_top();
    if (place.holder() == nullptr || Contains(top)) return place;
    if (attempts < 100) continue;
    top = sentinel();
    return place;
  }
}

Segment::Place Segment::ParkWhereverHeld() {
  for (;;) {
    Frame* top = nullptr;
    Place place = Observe(top);
    ThreadTop* holder = place.holder();
    if (holder == nullptr) return place;
    const Place parked = Place::Parked(top, place.thread_number());
    if (!place_.compare_exchange_strong(place, parked)) continue;
    holder->frame.compare_exchange_strong(top, ThreadTop::Nowhere());
    return parked;
  }
}

// The old frames stay mapped, since another thread may be reading them.
bool Segment::Reallocate(size_t capacity, Frame*& top) {
  auto* block = static_cast<Frame*>(AllocateForever((capacity + 2) * sizeof(Frame), 64));
  if (block == nullptr) return false;
  new (block) Header{this};
  Frame* larger = block + 1;
  top = top != nullptr ? std::copy(sentinel(), top + 1, larger) - 1 : larger;
  larger[capacity].tagged_sp = Frame::kEndOfSegment;
  frames_ = larger;
  capacity_ = capacity;
  return true;
}

// A loop that abandons inlined calls piles their frames up at one address, unseen by the fast path.
void Segment::DropRepeats(Frame*& top) {
  Frame* kept = sentinel();
  for (const Frame* frame = kept + 1; frame <= top; ++frame) {
    Frame next = *frame;
    for (Frame* earlier = kept; !earlier->is_sentinel() && earlier->sp() == next.sp(); --earlier) {
      if (!next.Repeats(*earlier)) continue;
      next.tagged_sp = earlier->tagged_sp;
      for (; kept >= earlier; --kept) unreturned::Note(*kept, Unreturned::kAbandoned);
      break;
    }
    *++kept = next;
  }
  top = kept;
}

}  // namespace tally
