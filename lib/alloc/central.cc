#include "lib/alloc/central.h"

#include <mutex>

#include "lib/alloc/misuse.h"
#include "lib/alloc/notes.h"
#include "lib/alloc/page_heap.h"
#include "lib/alloc/page_map.h"
#include "lib/alloc/settings.h"
#include "lib/base/system.h"

namespace tally::alloc::central {
namespace {

constexpr size_t kMaxShards = 65;
constexpr size_t kShardsPerProcessor = 2;

// A shard that has more than this free in one class shares it with the others. It shares sooner
// if they would otherwise touch new memory.
constexpr size_t kPlentyBytes = size_t{1} << 20;
constexpr size_t kEnoughBytes = size_t{64} << 10;

constexpr size_t kLooseBytesPerShard = size_t{2} << 20;

// Empty spans are kept for a moment, which spares the page heap's lock.
constexpr size_t kEmptyBytesPerShard = size_t{8} << 20;

constexpr auto kLooseCapacity = [] {
  std::array<uint16_t, kClassCount> capacity = {};
  for (size_t size_class = 1; size_class < kClassCount; ++size_class) {
    capacity[size_class] = std::min<size_t>((256 << 10) / kClasses[size_class].size, 4096);
  }
  return capacity;
}();

// What a shard has of one class.
struct Stock {
  void** loose = nullptr;
  Relaxed<size_t> loose_count;
  SpanList partial;  // New ones go last, to collect more free blocks before their turn.
  SpanList empty;
  size_t span_count = 0;        // Full ones too.
  Relaxed<size_t> free_blocks;  // In spans.
};

struct alignas(64) Shard {
  HeapLock lock;
  size_t loose_bytes = 0;
  alignas(64) Relaxed<size_t> threads;
  Relaxed<size_t> empty_bytes;
  alignas(64) Stock stocks[kClassCount];
};

constinit Shard shards[kMaxShards];
constinit Relaxed<size_t> shard_count = kFirstShard + 1;  // Only grows.
constinit size_t shard_limit = 0;

std::span<Shard> ActiveShards() { return {shards, shard_count}; }

size_t WordsFor(const SizeClass& sizes) { return (sizes.blocks + 63) / 64; }

uint64_t* FreeBits(Span& span) {
  return kClasses[span.size_class].blocks <= 64 ? &span.free_bits.only_word : span.free_bits.words;
}

Span& SpanOf(const void* block) { return *page_map.At(PageOf(block)).head; }

// The span is in no list.
void RemoveSpan(Stock& stock, Span& span) {
  const SizeClass& sizes = kClasses[span.size_class];
  stock.span_count -= 1;
  stock.free_blocks -= sizes.blocks;
  class_table.Remove(span);
  if (WordsFor(sizes) > 1) metadata::Free(span.free_bits.words, WordsFor(sizes) * sizeof(uint64_t));
  DropNotes(span);
  page_heap.Free(&span);
}

// Does nothing if there is no memory.
void AddSpan(size_t shard, size_t size_class) {
  const SizeClass& sizes = kClasses[size_class];
  Span* span = page_heap.AllocateSmall(size_class);
  if (span == nullptr) return;
  const size_t words = WordsFor(sizes);
  if (words > 1) {
    span->free_bits.words = static_cast<uint64_t*>(metadata::Allocate(words * sizeof(uint64_t)));
    if (span->free_bits.words == nullptr) return page_heap.Free(span);
  }
  std::fill_n(FreeBits(*span), words, ~uint64_t{0});
  FreeBits(*span)[words - 1] >>= words * 64 - sizes.blocks;
  span->free_count = sizes.blocks;
  span->lowest_free_word = 0;
  span->shard = shard;
  span->sampled = shard == kSampledShard;
  if (!span->sampled) class_table.Add(*span);

  Stock& stock = shards[shard].stocks[size_class];
  stock.partial.PushBack(span);
  stock.span_count += 1;
  stock.free_blocks += sizes.blocks;
}

// Writes the span's lowest `count` free blocks downwards from `end`.
void TakeFromSpan(Span& span, size_t count, void** end) {
  const size_t size = kClasses[span.size_class].size;
  uint64_t* const bits = FreeBits(span);
  void** const last = end - count;
  size_t index = span.lowest_free_word;
  for (;; ++index) {
    char* const base = reinterpret_cast<char*>(span.address()) + index * 64 * size;
    uint64_t word = bits[index];
    if (word == ~uint64_t{0} && end - last >= 64) {
      end -= 64;
      for (size_t slot = 0; slot < 64; ++slot) end[slot] = base + (63 - slot) * size;
      word = 0;
    }
    for (; word != 0 && end != last; word &= word - 1) {
      *--end = base + std::countr_zero(word) * size;
    }
    bits[index] = word;
    if (end == last) break;
  }
  span.lowest_free_word = index;
  span.free_count -= count;
}

// The shard is locked.
size_t TakeFromStock(Shard& shard, size_t size_class, std::span<void*> blocks) {
  Stock& stock = shard.stocks[size_class];
  if (stock.loose_count != 0) {
    const size_t count = std::min<size_t>(stock.loose_count, blocks.size());
    stock.loose_count -= count;
    shard.loose_bytes -= count * kClasses[size_class].size;
    std::copy_n(stock.loose + stock.loose_count, count, blocks.data());
    return count;
  }
  const size_t count = std::min<size_t>(stock.free_blocks, blocks.size());
  for (size_t left = count; left > 0;) {
    if (stock.partial.front() == nullptr) {
      stock.partial.PushBack(stock.empty.PopFront());
      shard.empty_bytes -= stock.partial.front()->bytes();
    }
    Span& span = *stock.partial.front();
    const size_t taken = std::min<size_t>(span.free_count, left);
    TakeFromSpan(span, taken, blocks.data() + left);
    if (span.free_count == 0) stock.partial.Remove(&span);
    left -= taken;
  }
  stock.free_blocks -= count;
  return count;
}

// A shard whose free blocks would otherwise lie unused, or null.
Shard* FindDonor(size_t shard, size_t size_class) {
  if (shard == kSampledShard) return nullptr;
  const size_t kept = page_heap.HasDirtyPages() ? kPlentyBytes : kEnoughBytes;
  for (Shard& other : ActiveShards().subspan(kFirstShard)) {
    const Stock& stock = other.stocks[size_class];
    const size_t free_bytes = (stock.free_blocks + stock.loose_count) * kClasses[size_class].size;
    if (free_bytes > (other.threads == 0 ? 0 : kept)) return &other;
  }
  return nullptr;
}

// Returns the leading blocks that lie in `span`, and their number. The span's shard is locked.
size_t ReturnToSpan(Span& span, std::span<void* const> blocks) {
  const SizeClass sizes = kClasses[span.size_class];
  const uintptr_t start = span.address();
  const size_t bytes = span.bytes();
  uint64_t* const bits = FreeBits(span);

  // Neighbours tend to be freed together, so the word in hand stays in a register.
  size_t in_hand = span.lowest_free_word;
  uint64_t word = bits[in_hand];
  size_t count = 0;
  for (; count < blocks.size(); ++count) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(blocks[count]) - start;
    if (offset >= bytes) break;
    const size_t index = sizes.IndexAt(offset);
    if (index / 64 != in_hand) {
      bits[in_hand] = word;
      in_hand = index / 64;
      word = bits[in_hand];
      span.lowest_free_word = std::min<size_t>(span.lowest_free_word, in_hand);
    }
    if ((word >> index % 64 & 1) != 0)
      DieOfMisuse(kInvalidFree, blocks[count], "it was freed twice");
    word |= uint64_t{1} << index % 64;
  }
  bits[in_hand] = word;

  Shard& shard = shards[span.shard];
  Stock& stock = shard.stocks[span.size_class];
  if (span.free_count == 0) stock.partial.PushBack(&span);
  span.free_count += count;
  stock.free_blocks += count;
  if (span.free_count != sizes.blocks) return count;

  stock.partial.Remove(&span);
  if (shard.empty_bytes < kEmptyBytesPerShard && !settings.release_at_once) {
    stock.empty.PushFront(&span);
    shard.empty_bytes += bytes;
  } else {
    RemoveSpan(stock, span);
  }
  return count;
}

// Takes the blocks that belong to `shard`, which is locked, and leaves the others in `blocks`.
void ReturnToShard(size_t shard, size_t size_class, std::span<void*>& blocks) {
  size_t others = 0;
  for (size_t next = 0; next < blocks.size();) {
    Span& span = SpanOf(blocks[next]);
    if (span.state != SpanState::kSmall || span.size_class != size_class ||
        !span.Holds(PageOf(blocks[next]))) [[unlikely]] {
      DieOfMisuse(kInvalidFree, blocks[next], "it was freed twice");
    }
    if (span.shard == shard) {
      next += ReturnToSpan(span, blocks.subspan(next));
    } else {
      blocks[others++] = blocks[next++];
    }
  }
  blocks = blocks.first(others);
}

void DrainStock(Shard& shard, size_t size_class) {
  Stock& stock = shard.stocks[size_class];
  void* batch[128];
  for (size_t round = 0; round <= kLooseCapacity[size_class] / std::size(batch); ++round) {
    size_t count = 0;
    {
      const std::lock_guard guard(shard.lock);
      if (stock.loose_count == 0) break;
      count = TakeFromStock(shard, size_class, batch);
    }
    Return(size_class, {batch, count});
  }
}

}  // namespace

size_t JoinShard() {
  size_t best = kFirstShard;
  for (size_t shard = kFirstShard; shard < shard_count; ++shard) {
    if (shards[shard].threads < shards[best].threads) best = shard;
  }
  if (shards[best].threads != 0) {
    if (shard_limit == 0) {
      shard_limit = std::min(
          kFirstShard + kShardsPerProcessor * std::max<size_t>(ProcessorCount(), 2), kMaxShards);
    }
    if (shard_count < shard_limit && whole_lock_depth == 0) {
      best = shard_count;
      shard_count += 1;
    }
  }
  shards[best].threads += 1;
  return best;
}

void LeaveShard(size_t shard) { shards[shard].threads -= 1; }

size_t Fetch(size_t shard, size_t size_class, std::span<void*> blocks) {
  const auto take_from = [&](Shard& source) {
    const std::lock_guard guard(source.lock);
    return TakeFromStock(source, size_class, blocks);
  };
  Shard& own = shards[shard];
  if (const size_t count = take_from(own)) return count;
  if (!page_heap.HasDirtyPages()) FreeEmptySpans();
  if (Shard* donor = FindDonor(shard, size_class)) {
    if (const size_t count = take_from(*donor)) return count;
  }
  const std::lock_guard guard(own.lock);
  if (own.stocks[size_class].free_blocks == 0) AddSpan(shard, size_class);
  return TakeFromStock(own, size_class, blocks);
}

// The batch goes where its first block came from: a consumer's goes back to the producer.
void Pass(size_t size_class, std::span<void*> blocks) {
  const size_t home = SpanOf(blocks.front()).shard;
  Shard& shard = shards[home];
  Stock& stock = shard.stocks[size_class];
  const size_t capacity = kLooseCapacity[size_class];
  {
    const std::lock_guard guard(shard.lock);
    if (stock.loose == nullptr) {
      stock.loose = static_cast<void**>(metadata::AllocateForever(capacity * sizeof(void*)));
    }
    if (stock.loose != nullptr && stock.loose_count + blocks.size() <= capacity &&
        shard.loose_bytes < kLooseBytesPerShard && shard.threads != 0) {
      std::copy(blocks.begin(), blocks.end(), stock.loose + stock.loose_count);
      stock.loose_count += blocks.size();
      shard.loose_bytes += blocks.size() * kClasses[size_class].size;
      return;
    }
    ReturnToShard(home, size_class, blocks);
  }
  Return(size_class, blocks);
}

void Return(size_t size_class, std::span<void*> blocks) {
  while (!blocks.empty()) {
    const size_t shard = SpanOf(blocks.front()).shard;
    const std::lock_guard guard(shards[shard].lock);
    ReturnToShard(shard, size_class, blocks);
  }
}

void Drain() {
  for (Shard& shard : ActiveShards()) {
    for (size_t size_class = 1; size_class < kClassCount; ++size_class) {
      DrainStock(shard, size_class);
    }
  }
  FreeEmptySpans();
}

void FreeEmptySpans() {
  for (Shard& shard : ActiveShards()) {
    if (shard.empty_bytes == 0) continue;
    const std::lock_guard guard(shard.lock);
    shard.empty_bytes = 0;
    for (Stock& stock : shard.stocks) {
      while (stock.empty.front() != nullptr) RemoveSpan(stock, *stock.empty.PopFront());
    }
  }
}

Totals GetTotals() {
  Totals totals;
  for (Shard& shard : ActiveShards()) {
    const std::lock_guard guard(shard.lock);
    for (size_t size_class = 1; size_class < kClassCount; ++size_class) {
      const Stock& stock = shard.stocks[size_class];
      const SizeClass& sizes = kClasses[size_class];
      totals.loose += stock.loose_count * sizes.size;
      totals.out +=
          (stock.span_count * sizes.blocks - stock.free_blocks - stock.loose_count) * sizes.size;
    }
  }
  return totals;
}

void LockAll() {
  for (Shard& shard : ActiveShards()) shard.lock.lock();
}

void UnlockAll() {
  for (Shard& shard : ActiveShards()) shard.lock.unlock();
}

}  // namespace tally::alloc::central
