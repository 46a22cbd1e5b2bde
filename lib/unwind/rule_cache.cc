#include "lib/unwind/rule_cache.h"

#include "lib/base/arena.h"
#include "lib/base/cpu.h"
#include "lib/base/readable.h"

namespace tally {
namespace {

constexpr size_t kCodeBytes = 16;
constexpr FrameRule kSignalRule = {.kind = FrameRule::Kind::kSignal};

const uint8_t* CodeAt(uintptr_t address) {
  return IsReadable(address, kCodeBytes) ? reinterpret_cast<const uint8_t*>(address) : nullptr;
}

// Some linkers give PLT stubs no unwind data. A stub is still as its caller left it.
constexpr FrameRule JustCalled() {
  FrameRule rule = {.kind = FrameRule::Kind::kOrdinary, .cfa_register = cpu::kStackRegister};
  if constexpr (cpu::kLinkRegister < 0) {
    rule.cfa_offset = sizeof(uintptr_t);
    rule.return_address = FrameRule::Saved::kAtCfa;
    rule.return_address_offset = -rule.cfa_offset;
  }
  return rule;
}

}  // namespace

constinit std::atomic<const RuleCache::Entry*> RuleCache::buckets_[] = {};

bool IsSignalReturn(uintptr_t address) {
  const uint8_t* code = CodeAt(address);
  return code != nullptr && cpu::IsSignalReturn(code);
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
  const Module* module = FindModule(address - 1);
  if (module == nullptr) return is_signal ? &kSignalRule : nullptr;
  auto* fresh =
      NewForever<Entry>(address, module->permanent ? nullptr : module,
                        is_signal ? kSignalRule : ReadFrameRule(*module, address - 1), head);
  if (fresh == nullptr) return nullptr;
  while (!bucket.compare_exchange_weak(fresh->next, fresh)) continue;
  return &fresh->rule;
}

FrameRule RuleCache::ForInstruction(uintptr_t pc) {
  const Module* module = FindModule(pc);
  const FrameRule rule = module != nullptr ? ReadFrameRule(*module, pc) : FrameRule();
  if (rule.kind != FrameRule::Kind::kUnknown) return rule;
  const uint8_t* code = CodeAt(pc);
  if (code != nullptr && cpu::IsSignalReturn(code)) return kSignalRule;
  return code != nullptr && cpu::JumpSlot(code) != 0 ? JustCalled() : rule;
}

}  // namespace tally
