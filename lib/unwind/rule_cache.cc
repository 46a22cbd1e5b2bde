#include "lib/unwind/rule_cache.h"

#include "lib/base/arena.h"
#include "lib/base/cpu.h"
#include "lib/base/readable.h"
#include "lib/unwind/code_reader.h"

namespace tally {
namespace {

constexpr FrameRule kSignalRule = {.kind = FrameRule::Kind::kSignal, .is_return_address = true};

}  // namespace

constinit std::atomic<const RuleCache::Entry*> RuleCache::buckets_[] = {};

bool IsSignalReturn(uintptr_t address) {
  constexpr size_t kCodeBytes = 16;
  return IsReadable(address, kCodeBytes) &&
         cpu::IsSignalReturn(reinterpret_cast<const uint8_t*>(address));
}

const FrameRule* RuleCache::FindOrAdd(uintptr_t address) {
  auto& bucket = BucketOf(address);
  const Entry* head = bucket.load(std::memory_order_acquire);
  for (const Entry* entry = head; entry != nullptr; entry = entry->next) {
    if (entry->address != address) continue;
    if (entry->unloadable == nullptr || entry->unloadable == FindModule(address - 1)) {
      return &entry->rule;
    }
  }
  const bool is_signal = IsSignalReturn(address);
  const Module* module = FindModuleOfCode(address - 1);
  if (module == nullptr) return is_signal ? &kSignalRule : nullptr;
  auto* fresh = NewForever<Entry>(address, module->permanent ? nullptr : module,
                                  is_signal ? kSignalRule : ReadFrameRule(*module, address), head);
  if (fresh == nullptr) return nullptr;
  while (!bucket.compare_exchange_weak(fresh->next, fresh)) continue;
  return &fresh->rule;
}

}  // namespace tally
