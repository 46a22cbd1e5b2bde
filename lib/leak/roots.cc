#include "lib/leak/roots.h"

#include <algorithm>

#include "lib/base/readable.h"
#include "lib/base/scratch_mark.h"
#include "lib/leak/thread_descriptor.h"

extern "C" void* __libc_stack_end;

namespace tally::leak {
namespace {

// Reading a device's memory can have effects.
bool IsMemory(const MapEntry& mapping) {
  const std::string_view name = mapping.name;
  return mapping.readable && !name.starts_with("[v") &&
         (!name.starts_with("/dev/") || name.starts_with("/dev/zero") ||
          name.starts_with("/dev/shm/"));
}

uintptr_t MainFramesEnd() { return reinterpret_cast<uintptr_t>(__libc_stack_end); }

class Roots {
 public:
  Roots(Marker& marker, const MemoryMap& map, World& world)
      : marker_(marker), map_(map), world_(world) {}

  Problem Mark(const Rules& rules, std::span<const Range> own_memory) {
    std::ranges::sort(world_.threads, {}, &World::Thread::tid);
    left_out_.Append(own_memory);
    alloc::ForEachOwnRange(
        [](const void* start, size_t bytes, void* roots) {
          static_cast<Roots*>(roots)->left_out_.Push(Range::Of(start, bytes));
        },
        this);
    heap::stack_arena.ForEachChunk(
        [&](const void* start, size_t bytes) { left_out_.Push(Range::Of(start, bytes)); });
    FindStacks();
    if (!understood_ || !has_main_stack_) return kUnknownLayout;
    LeaveOutOwnLists();

    // An ended thread's dynamic TLS waits for the stack's next user, and is no root.
    for (const uintptr_t table : idle_tls_tables_) marker_.TableAndEntries(table);
    if (rules.threads_are_roots) {
      for (const uintptr_t value : world_.registers) marker_.FromRegister(value);
      for (const Range& stack : live_stacks_) MarkFrom(stack, {});
    }
    if (rules.globals_are_roots) {
      ForEachPart([&](Range part, const MapEntry& mapping) { MarkFrom(part, mapping); });
    }
    const bool failed = left_out_.failed() || stacks_.failed() || live_stacks_.failed() ||
                        idle_tls_tables_.failed();
    return failed ? kNoMemory : Problem();
  }

 private:
  // Visits the memory that is not left out.
  template <typename Visitor>
  void ForEachPart(Visitor visit) {
    std::ranges::sort(left_out_, {}, &Range::start);
    const Range* next = left_out_.begin();
    uintptr_t at = 0;
    map_.ForEach([&](const MapEntry& mapping) {
      if (!IsMemory(mapping)) return;
      at = std::max(at, mapping.range.start);
      for (; next != left_out_.end() && next->start < mapping.range.end; ++next) {
        if (at < next->start) visit(Range{at, next->start}, mapping);
        at = std::max(at, next->end);
      }
      if (at < mapping.range.end) visit(Range{at, mapping.range.end}, mapping);
    });
  }

  // A page that was never touched, or is still as in its file, holds no pointer to the heap.
  template <typename Visitor>
  void ForEachWrittenRun(Range range, const MapEntry& mapping, Visitor visit) {
    const size_t page_size = PageSize();
    const bool maybe_written = mapping.writable || mapping.is_anonymous();
    const auto is_written = [&](uintptr_t page) {
      return (maybe_written ? pages_.IsTouched(page) : pages_.IsPrivateCopy(page)) &&
             IsReadable(page);
    };
    for (uintptr_t page = AlignDown(range.start, page_size); page < range.end; page += page_size) {
      const uintptr_t first = page = pages_.NextTouched(page, range.end);
      while (page < range.end && is_written(page)) page += page_size;
      if (page != first) visit(Range{std::max(first, range.start), std::min(page, range.end)});
    }
  }

  void MarkFrom(Range range, const MapEntry& mapping) {
    ForEachWrittenRun(range, mapping, [&](Range run) { marker_.FromMemory(run); });
  }

  void FindStacks() {
    ForEachPart([&](Range part, const MapEntry& mapping) {
      if (part.Contains(MainFramesEnd())) return AddMainStack(part);
      if (!mapping.is_anonymous() || !mapping.writable) return;
      ForEachWrittenRun(part, mapping, [&](Range run) { FindStacksIn(run); });
    });
    for (const Range& stack : stacks_) left_out_.Push(stack);
  }

  // The map tells neither where a stack starts nor what can be read: from glibc 2.42 a guard does
  // not show in it, and neighbouring stacks are one mapping.
  void FindStacksIn(Range run) {
    const size_t page_size = PageSize();
    for (uintptr_t end = AlignUp(run.start + 1, page_size); end <= run.end; end += page_size) {
      if (const size_t bytes = ScratchMark::BytesUpTo(end)) AddSignalStack({end - bytes, end});
    }
    for (uintptr_t at = AlignUp(run.start, sizeof at); at + sizeof at <= run.end; at += sizeof at) {
      if (*reinterpret_cast<const uintptr_t*>(at) != at - ThreadDescriptor::kTelltaleDistance) {
        continue;
      }
      if (const auto found = ThreadDescriptor::FromTelltale(at, run)) AddThreadStack(*found);
    }
  }

  // If the thread is on another stack, nothing tells how much of this one it needs.
  void AddLiveStack(Range stack, const World::Thread& thread) {
    stacks_.Push(stack);
    live_stacks_.Push({stack.Contains(thread.lowest) ? thread.lowest : stack.start, stack.end});
  }

  // Above the frames are the arguments and the environment, where setenv may store a block.
  void AddMainStack(Range stack) {
    const uintptr_t frames_end = MainFramesEnd();
    has_main_stack_ = true;
    if (const World::Thread* thread = FindThread(world_.pid())) {
      AddLiveStack({stack.start, frames_end}, *thread);
    } else {
      stacks_.Push({stack.start, frames_end});
    }
  }

  void AddThreadStack(const ThreadDescriptor& descriptor) {
    understood_ &= descriptor.IsUnderstood();
    Range stack = descriptor.stack();
    if (const World::Thread* thread = FindThread(descriptor.tid())) {
      return AddLiveStack(stack, *thread);
    }
    if (descriptor.stack_is_programs()) return;  // It may be in use for something else by now.
    if (MayHandOver(descriptor)) {
      stacks_.Push({descriptor.fields().end, stack.end});  // Static TLS may lie on either side.
      stack.end = descriptor.fields().start;
    }
    stacks_.Push(stack);
    idle_tls_tables_.Push(descriptor.tls_table());
  }

  // Whether a result or an argument is still to be taken from it. Only another thread can be in the
  // middle of pthread_create.
  bool MayHandOver(const ThreadDescriptor& descriptor) const {
    using State = ThreadDescriptor::State;
    return descriptor.state() == State::kAwaitsJoin ||
           (descriptor.state() == State::kUnstarted && world_.threads.size() > 1);
  }

  void AddSignalStack(Range stack) {
    stacks_.Push(stack);
    for (const World::Thread& thread : world_.threads) {
      if (stack.Contains(thread.lowest)) live_stacks_.Push({thread.lowest, stack.end});
    }
  }

  const World::Thread* FindThread(pid_t tid) const {
    const auto* thread = std::ranges::lower_bound(world_.threads, tid, {}, &World::Thread::tid);
    return thread != world_.threads.end() && thread->tid == tid ? thread : nullptr;
  }

  // The heap starts with a block, so a list of its ranges holds pointers to some.
  void LeaveOutOwnLists() {
    left_out_.Push(
        Range::Of(world_.registers.begin(), world_.registers.size() * sizeof(uintptr_t)));
    left_out_.Push({});
    left_out_.back() = Range::Of(left_out_.begin(), left_out_.size() * sizeof(Range));
  }

  Marker& marker_;
  const MemoryMap& map_;
  World& world_;
  PageUse pages_;
  bool understood_ = true;
  bool has_main_stack_ = false;
  MappedVector<Range> left_out_;
  MappedVector<Range> stacks_;
  MappedVector<Range> live_stacks_;
  MappedVector<uintptr_t> idle_tls_tables_;
};

}  // namespace

Problem MarkFromRoots(Marker& marker, const Rules& rules, const MemoryMap& map, World& world,
                      const Caller& caller, std::span<const Range> own_memory) {
  world.threads.Push({world.checking_tid(), caller.sp});
  world.AddRegisters(std::as_bytes(std::span(caller.registers)));
  world.registers.Push(caller.sp);  // The stack may be a block.
  return Roots(marker, map, world).Mark(rules, own_memory);
}

}  // namespace tally::leak
