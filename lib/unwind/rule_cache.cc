#include "lib/unwind/rule_cache.h"

#include "lib/base/arena.h"
#include "lib/base/cpu.h"
#include "lib/base/pointer_set.h"
#include "lib/base/readable.h"
#include "lib/unwind/code_reader.h"

namespace tally {
namespace {

constexpr FrameRule kSignalRule = {.kind = FrameRule::Kind::kSignal, .is_return_address = true};

}  // namespace

constinit std::atomic<const RuleCache::Entry*> RuleCache::buckets_[] = {};
constinit std::atomic<const RuleCache::Entry*> RuleCache::unloadable_buckets_[] = {};

bool IsSignalReturn(uintptr_t address) {
  constexpr size_t kCodeBytes = 16;
  return IsReadable(address, kCodeBytes) &&
         cpu::IsSignalReturn(reinterpret_cast<const uint8_t*>(address));
}

const FrameRule* RuleCache::FindOrAdd(uintptr_t address) {
  for (const Entry* entry = BucketOf(address); entry != nullptr; entry = entry->next) {
    if (entry->address == address) return &entry->rule;
  }
  const Module* module = FindModuleOfCode(address - 1);
  if (module == nullptr) return IsSignalReturn(address) ? &kSignalRule : nullptr;
  if (module->permanent) return Add(BucketOf(address), address, *module);

  const uint64_t hash = HashWord(address + module->stable_shift);
  auto& bucket = unloadable_buckets_[hash % std::size(unloadable_buckets_)];
  for (const Entry* entry = bucket; entry != nullptr; entry = entry->next) {
    if (entry->address == address && entry->module == module) return &entry->rule;
  }
  return Add(bucket, address, *module);
}

const FrameRule* RuleCache::Add(std::atomic<const Entry*>& bucket, uintptr_t address,
                                const Module& module) {
  const FrameRule rule = IsSignalReturn(address) ? kSignalRule : ReadFrameRule(module, address);
  auto* fresh = NewForever<Entry>(address, &module, rule, bucket.load());
  if (fresh == nullptr) return nullptr;
  while (!bucket.compare_exchange_weak(fresh->next, fresh)) continue;
  return &fresh->rule;
}

}  // namespace tally
