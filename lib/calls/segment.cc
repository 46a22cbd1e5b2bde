#include "lib/calls/segment.h"

#include <algorithm>

#include "lib/calls/shadow_stack.h"
#include "lib/calls/stack_match.h"
#include "lib/calls/totals.h"

namespace tally {
namespace {

constexpr size_t kFirstCapacity = 16;

// Shared by all threads, since a fiber may be resumed by any of them.
constinit PointerSet<Segment> by_root;
constinit Segment* closed = nullptr;

Segment* FindByRoot(uintptr_t cfa) {
  return by_root.Find(HashWord(cfa), [&](const Segment& open) { return open.root_cfa() == cfa; });
}

}  // namespace

Segment* Segment::Open(uintptr_t root_cfa, const StateGuard& guard) {
  if (Segment* dead = FindByRoot(root_cfa)) {
    ShadowStack::Release(*dead, guard);
    dead->DoubtFrames(dead->top, guard);
    dead->Close(guard);
  }
  Segment* segment = closed;
  if (segment != nullptr) {
    closed = segment->next_closed_;
  } else {
    segment = NewForever<Segment>();
    if (segment == nullptr || !segment->Reallocate(kFirstCapacity)) return nullptr;
  }
  segment->top = segment->frames_;
  segment->root_cfa_ = root_cfa;
  return by_root.Insert(HashWord(root_cfa), segment) ? segment : nullptr;
}

Segment* Segment::Find(uintptr_t cfa, uintptr_t return_address, const StateGuard&) {
  Segment* segment = FindByRoot(cfa);
  return segment != nullptr && segment->frames_[1].call_site == return_address ? segment : nullptr;
}

void Segment::DoubtFramesOfAll(const StateGuard& guard) {
  by_root.ForEach([&](const Segment& segment) { segment.DoubtFrames(segment.top, guard); });
}

bool Segment::ResetAsHome(uintptr_t top_of_stack) {
  if (frames_ == nullptr && !Reallocate(kFirstCapacity)) return false;
  top = frames_;
  top->tagged_sp = top_of_stack;
  return true;
}

void Segment::Close(const StateGuard&) {
  by_root.Erase(HashWord(root_cfa_), this);
  owner = nullptr;
  next_closed_ = closed;
  closed = this;
}

bool Segment::MakeRoom(const StateGuard& guard) {
  DropRepeats(guard);
  const size_t used = top - frames_ + 1;
  return used <= capacity_ / 2 || Reallocate(2 * capacity_) || used < capacity_;
}

void Segment::DoubtFrames(const Frame* last, const StateGuard& guard) const {
  for (; !last->is_sentinel(); --last) {
    if (MayBeInlined(last)) totals::DoubtCallsFrom(last->callee, Doubt::kOpen, guard);
  }
}

// The old frames stay mapped, since another thread may be reading them.
bool Segment::Reallocate(size_t capacity) {
  auto* larger = static_cast<Frame*>(AllocateForever((capacity + 1) * sizeof(Frame), 64));
  if (larger == nullptr) return false;
  const size_t used = frames_ != nullptr ? top - frames_ + 1 : 1;
  if (frames_ != nullptr) std::copy_n(frames_, used, larger);
  larger[capacity].tagged_sp = Frame::kEndOfSegment;
  frames_ = larger;
  top = larger + used - 1;
  capacity_ = capacity;
  return true;
}

// A loop that abandons inlined calls piles their frames up at one address, unseen by the fast path.
void Segment::DropRepeats(const StateGuard& guard) {
  Frame* kept = frames_;
  for (const Frame* frame = frames_ + 1; frame <= top; ++frame) {
    Frame next = *frame;
    for (Frame* earlier = kept; !earlier->is_sentinel() && earlier->sp() == next.sp(); --earlier) {
      if (!next.Repeats(*earlier)) continue;
      next.tagged_sp = earlier->tagged_sp;
      for (; kept >= earlier; --kept)
        totals::DoubtCallsFrom(kept->callee, Doubt::kAbandoned, guard);
      break;
    }
    *++kept = next;
  }
  top = kept;
}

}  // namespace tally
