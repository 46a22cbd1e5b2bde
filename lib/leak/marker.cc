#include "lib/leak/marker.h"

#include <utility>

#include "lib/alloc/core.h"
#include "lib/base/readable.h"

namespace tally::leak {
namespace {

using heap::Note;

constexpr size_t kWord = sizeof(uintptr_t);

// From this size it pays to ask which pages of a block were ever used.
constexpr size_t kSparseBlockSize = 1 << 20;

// The marks of a block for which the list of pending ones had no room. A pass over the heap finds
// it.
constexpr uint64_t kDeferred = Note::kReached | Note::kIndirect;

uintptr_t LoadWord(uintptr_t address) {
  uintptr_t word;
  std::memcpy(&word, reinterpret_cast<const void*>(address), sizeof word);
  return word;
}

alloc::Block BlockAround(uintptr_t address) {
  return alloc::FindBlock(reinterpret_cast<const void*>(address));
}

Range ContentsOf(const alloc::Block& block, Note note) {
  const std::span contents = note.Contents(block);
  return Range::Of(contents.data(), contents.size());
}

}  // namespace

Marker::Marker(const Rules& rules, const MemoryMap& map) : rules_(rules), heap_{UINTPTR_MAX, 0} {
  alloc::ForEachOwnRange(
      [](const void* start, size_t bytes, void* untyped) {
        if (!alloc::IsInHeap(start)) return;
        Range& heap = *static_cast<Range*>(untyped);
        const Range part = Range::Of(start, bytes);
        heap = {std::min(heap.start, part.start), std::max(heap.end, part.end)};
      },
      &heap_);
  map.ForEach([&](const MapEntry& mapping) {
    heap_has_holes_ |=
        !mapping.readable && alloc::IsInHeap(reinterpret_cast<void*>(mapping.range.start));
  });
}

void Marker::FromMemory(Range readable) {
  Scan(readable);
  Drain();
}

void Marker::FromRegister(uintptr_t value) {
  Consider(value, SIZE_MAX);
  Drain();
}

void Marker::FromBlock(const alloc::Block& block) {
  Mark(block, Note::Load(block.note));
  Drain();
}

void Marker::TableAndEntries(uintptr_t address) {
  Consider(address, SIZE_MAX);
  if (!pending_.empty()) ScanBlock(pending_.Pop());
  pending_.Clear();
}

void Marker::FromLeak(const alloc::Block& block) {
  mark_ = Note::kIndirect;
  leader_ = block.start;
  ScanBlock(ContentsOf(block, Note::Load(block.note)));
  Drain();
}

void Marker::Drain() {
  const auto scan_pending = [&] {
    while (!pending_.empty()) ScanBlock(pending_.Pop());
  };
  scan_pending();
  while (std::exchange(has_deferred_, false)) {
    heap::ForEachNotedBlock([&](const alloc::Block& block) {
      const Note note = Note::Load(block.note);
      if (!note.HasAny(Note::kReached) || !note.HasAny(Note::kIndirect)) return;
      note.Without(kDeferred).With(mark_).Store(block.note);
      ScanBlock(ContentsOf(block, note));
      scan_pending();
    });
  }
}

bool Marker::Postpone(Range contents) {
  const size_t size = pending_.size();
  pending_.Push(contents);
  return pending_.size() != size;
}

void Marker::Scan(Range readable) {
  const size_t stride = rules_.stride;
  const Range heap = heap_;
  for (uintptr_t at = AlignUp(readable.start, stride); at + kWord <= readable.end; at += stride) {
    const uintptr_t value = LoadWord(at);
    if (heap.Contains(value)) Consider(value, rules_.max_offset);
  }
}

// The map does not show every page that faults, but only a block of a page or more can own one.
void Marker::ScanBlock(Range contents) {
  constexpr size_t kSmallestPage = 4096;
  if (contents.size() < kSmallestPage && !heap_has_holes_) [[likely]] {
    return Scan(contents);
  }
  const size_t page_size = PageSize();
  const bool may_be_sparse = contents.size() >= kSparseBlockSize;
  const auto clip = [&](uintptr_t from, uintptr_t to) {
    return Range{std::max(from, contents.start), std::min(to, contents.end)};
  };
  const auto is_used = [&](uintptr_t page) {
    return page < contents.end && (!may_be_sparse || pages_.IsTouched(page));
  };
  for (uintptr_t page = AlignDown(contents.start, page_size); page < contents.end;
       page += page_size) {
    if (may_be_sparse) page = pages_.NextTouched(page, contents.end);
    const uintptr_t first = page;
    while (is_used(page) && IsReadable(page)) page += page_size;
    if (page != first) Scan(clip(first, page));
    if (is_used(page)) ScanProtected(clip(page, page + page_size));
  }
}

// The kernel reads through mprotect for a debugger, and so for us.
void Marker::ScanProtected(Range part) {
  if (!own_memory_) own_memory_.emplace("/proc/thread-self/mem");
  uintptr_t words[512];
  for (uintptr_t at = part.start; at < part.end; at += sizeof words) {
    Scan(Range::Of(words, own_memory_->ReadAt(at, words, std::min(sizeof words, part.end - at))));
  }
}

void Marker::Consider(uintptr_t value, size_t max_offset) {
  const alloc::Block block = BlockAround(value);
  if (block.size <= kWord) ConsiderEmptyArray(value);
  if (block.start == nullptr) return;
  const Note note = Note::Load(block.note);
  if (!note) return ConsiderUnnoted(block);
  if (note.HasAny(Note::kReached | mark_) || block.start == leader_) return;
  const Range contents = ContentsOf(block, note);
  const size_t offset = value - contents.start;
  if (offset == 0 || (offset < contents.size() && offset <= max_offset)) {
    Mark(block, note);
  } else if (note.HasAny(Note::kInset)) {
    ConsiderEmptyArray(value);
  }
}

// realloc may be half way through it, or it is older than the checker. If it is free, it is blank.
void Marker::ConsiderUnnoted(const alloc::Block& block) {
  auto* start = static_cast<char*>(block.start);
  const uint64_t hash = HashWord(reinterpret_cast<uintptr_t>(start));
  if (mark_ != Note::kReached || unnoted_.Find(hash, [&](char& seen) { return &seen == start; })) {
    return;
  }
  if (unnoted_.Insert(hash, start)) {
    failed_ |= !Postpone(Range::Of(start, block.size));
  } else {
    failed_ = true;
  }
}

// `new T[0]` stores only the count, and returns the address after it.
void Marker::ConsiderEmptyArray(uintptr_t value) {
  const alloc::Block block = BlockAround(value - kWord);
  const Note note = Note::Load(block.note);
  if (!note.HasAny(Note::kArray) || note.HasAny(Note::kReached | mark_)) return;
  const Range contents = ContentsOf(block, note);
  if (contents.size() == kWord && contents.end == value &&
      (!heap_has_holes_ || IsReadable(contents.start)) && LoadWord(contents.start) == 0) {
    Mark(block, note);
  }
}

void Marker::Mark(const alloc::Block& block, Note note) {
  const bool is_deferred = !Postpone(ContentsOf(block, note));
  note.With(is_deferred ? kDeferred : uint64_t{mark_}).Store(block.note);
  has_deferred_ |= is_deferred;
}

}  // namespace tally::leak
