#include "lib/debug/guarded_block.h"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>

#include "lib/alloc/core.h"
#include "lib/alloc/observer.h"
#include "lib/base/hash.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/modules.h"
#include "lib/base/pages.h"

namespace tally::debug {
namespace {

using alloc::Family;

constexpr char kFreshByte = '\xab';
constexpr char kFreedByte = '\xcd';
constexpr char kGuardByte = '\xf1';
constexpr size_t kGuardSize = 16;
constexpr size_t kLeastOffset = sizeof(GuardedBlock) + kGuardSize;
constexpr size_t kLeastAlignment = 16;

constexpr std::string_view kMakers[] = {"malloc", "new", "new[]"};
constexpr std::string_view kReleasers[] = {"free", "delete", "delete[]"};

// Each adds two mappings, of the 65,530 that Linux allows by default.
constexpr int kMostFences = 24'000;
constinit std::atomic<int> fence_count = 0;
constinit std::atomic<bool> fences_ran_out = false;

bool IsAll(const char* bytes, size_t size, char value) {
  return size == 0 || (bytes[0] == value && std::memcmp(bytes, bytes + 1, size - 1) == 0);
}

bool RaiseFence(void* page) {
  if (++fence_count <= kMostFences && ProtectPage(page, false)) return true;
  --fence_count;
  if (!fences_ran_out.exchange(true)) {
    LogLine() << "tcmalloc: while " << fence_count.load()
              << " blocks have a page fence, further ones get none";
  }
  return false;
}

[[noreturn]] void DieOfBadPointer(const void* pointer, std::string_view reason) {
  LogLine() << "memory allocation bug: object at " << Address{pointer} << ' ' << reason;
  std::abort();
}

}  // namespace

GuardedBlock* GuardedBlock::Make(const alloc::Request& request, bool fenced, bool sampled) {
  if (alloc::BlockSizeFor(request.size, request.alignment) == 0) return nullptr;
  const size_t alignment = std::max(request.alignment, kLeastAlignment);
  const size_t fence_size = fenced ? PageSize() : 0;
  size_t offset = AlignUp(kLeastOffset, alignment);
  size_t end = offset + request.size + kGuardSize;
  if (fenced) {
    end = AlignUp(offset + request.size, fence_size);
    offset = AlignDown(end - request.size, alignment);
  }
  void* start = alloc::AllocateBlock(
      end + fence_size, {.alignment = std::max(alignment, fence_size), .sampled = sampled});
  if (start == nullptr) return nullptr;

  auto* block = new (std::memset(start, 0, sizeof(GuardedBlock))) GuardedBlock();
  block->inset_ = {offset, request.size};
  block->allocator_ = request.caller;
  block->tail_size_ = end - offset - request.size;
  block->family_ = request.family;
  block->fenced_ = fenced && RaiseFence(block->start() + end);
  std::memset(block->contents() - kGuardSize, kGuardByte, kGuardSize);
  std::memset(block->contents(), request.zeroed ? 0 : kFreshByte, request.size);
  std::memset(block->tail(), kGuardByte, block->tail_size_);
  std::atomic_thread_fence(std::memory_order_release);  // For IsInUse.
  block->seal_ = block->Seal();
  return block;
}

GuardedBlock& GuardedBlock::Of(const void* pointer) {
  auto* block = static_cast<GuardedBlock*>(alloc::FindBlock(pointer).start);
  const size_t offset = static_cast<const char*>(pointer) - reinterpret_cast<char*>(block);
  if (block == nullptr || offset < kLeastOffset) {
    DieOfBadPointer(pointer, "was never allocated, or was freed long ago");
  }
  if (block->seal_ != block->Seal()) {
    if (offset != kLeastOffset || block->seal_ == 0) {
      DieOfBadPointer(pointer, "was never allocated, or its header was written over");
    }
    LogLine() << "memory stomping bug: a word before object at " << Address{pointer}
              << " has been corrupted";
    std::abort();
  }
  if (offset != block->inset_.offset) DieOfBadPointer(pointer, "is not the start of a block");
  if (block->freed_) block->Die("memory allocation bug: object at", " has already been freed");
  block->CheckGuards();
  return *block;
}

// A block that is seen sealed and unfreed stays whole, since its release needs the lock.
bool GuardedBlock::IsInUse() const {
  if (freed_) return false;
  std::atomic_thread_fence(std::memory_order_acquire);
  const bool sealed = seal_ == Seal();
  std::atomic_thread_fence(std::memory_order_acquire);
  return sealed;
}

void GuardedBlock::CheckGuards() const {
  if (!HasWholeFront()) Die("memory stomping bug: a word before object at", " has been corrupted");
  if (!HasWholeTail()) Die("memory stomping bug: a word after object at", " has been corrupted");
}

void GuardedBlock::CheckReleaseBy(Family family, size_t stated_size) const {
  FixedText<96> details;
  if (family != family_) {
    details << ": it came from " << kMakers[static_cast<int>(family_)] << " and was given to "
            << kReleasers[static_cast<int>(family)];
  } else if (stated_size != alloc::kUnstatedSize && stated_size != size()) {
    details << ": it was freed with a size of " << stated_size;
  } else {
    return;
  }
  Die("memory allocation/deallocation mismatch at", details.view());
}

void GuardedBlock::MarkFreed() {
  freed_ = true;
  seal_ = Seal();
  std::memset(contents(), kFreedByte, size());
}

void GuardedBlock::CheckHeader() const {
  if (seal_ == Seal()) return;
  LogLine() << "Memory was written to after being freed. It is the header at " << Address{this};
  std::abort();
}

void GuardedBlock::CheckUntouched() const {
  if (IsAll(contents(), size(), kFreedByte) && HasWholeFront() && HasWholeTail()) return;
  const size_t offset = std::string_view(contents(), size()).find_first_not_of(kFreedByte);
  FixedText<64> details;
  if (offset != std::string_view::npos) details << ", first at byte " << offset;
  Die("Memory was written to after being freed. It is the object at", details.view());
}

void GuardedBlock::Release() {
  if (fenced_) {
    if (!ProtectPage(tail() + tail_size_, true)) return;
    --fence_count;
  }
  set_next(nullptr);
  alloc::FreeBlock(*alloc::SpanOfBlock(this), this);
}

// A broken seal stays broken.
void GuardedBlock::set_next(GuardedBlock* next) {
  seal_ ^= Seal();
  next_ = next;
  seal_ ^= Seal();
}

uint64_t GuardedBlock::Seal() const {
  return HashBytes(this, offsetof(GuardedBlock, seal_), reinterpret_cast<uintptr_t>(this));
}

bool GuardedBlock::HasWholeFront() const {
  return IsAll(contents() - kGuardSize, kGuardSize, kGuardByte);
}

bool GuardedBlock::HasWholeTail() const { return IsAll(tail(), tail_size_, kGuardByte); }

void GuardedBlock::Die(std::string_view before, std::string_view after) const {
  LogLine() << before << " " << Address{contents()} << after;
  const auto call = reinterpret_cast<uintptr_t>(allocator_) - 1;
  const Module* module = FindModule(call);
  LogLine() << "The object has " << size() << " bytes, and was allocated at "
            << (module != nullptr ? module->path : "") << "+0x"
            << Hex{call - (module != nullptr ? module->bias : 0)};
  std::abort();
}

}  // namespace tally::debug
