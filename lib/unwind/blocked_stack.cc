#include "lib/unwind/blocked_stack.h"

#include <atomic>
#include <tuple>
#include <utility>

#include "lib/base/system.h"
#include "lib/unwind/code_reader.h"
#include "lib/unwind/frame_search.h"
#include "lib/unwind/inferred_row.h"
#include "lib/unwind/register_file.h"
#include "lib/unwind/rule_cache.h"

namespace tally {
namespace {

constinit std::atomic<int> unloading = 0;
constinit std::atomic<int> walking = 0;

// It follows every register, since at first it knows so few. Only modules' code is read: other
// code may be unmapped at any moment.
class Walk {
 public:
  Walk(const WalkingScope& scope, const BlockedCall& call, StackReader::Copy& copy)
      : scope_(scope), stack_(copy), all_(cpu::Registers{call.pc, call.sp, 0, 0}) {
    all_.ForgetFramePointer();
    for (size_t at = 0; call.number >= 0 && at < std::size(call.arguments); ++at) {
      all_.Set(cpu::kSystemCallRegisters[at], call.arguments[at]);
    }
  }

  uintptr_t pc() const { return all_.pc(); }

  bool Next() {
    if (ModuleOf(pc()) != nullptr && IsSignalReturn(pc())) return LeaveSignalFrame();
    const uintptr_t instruction = pc() - (is_interrupted_ ? 0 : 1);
    const Module* module = ModuleOf(instruction);
    FrameRow row;
    if (module == nullptr) return false;
    if (!ReadFrameRow(*module, instruction, row)) {
      row = {};
      if (!InferFrameRow(pc(), is_interrupted_, budget_, row)) return false;
    }
    is_whole_ = row.columns[row.return_column].kind == FrameRow::Column::kUndefined;
    if (is_whole_) return false;
    if (row.cfa.reg == cpu::kFrameRegister && !all_.Get(cpu::kFrameRegister)) {
      if (is_trying_) return false;
      const auto record = FindFrameRecord(*this, row.function_start, all_.sp(),
                                          [&](uintptr_t each) { return IsWholeFrom(each); });
      if (!record) return false;
      all_ = RegisterFile(cpu::Registers{pc(), all_.sp(), *record, 0});
    }
    return all_.Leave(row, std::exchange(is_interrupted_, false), stack_);
  }

  // For FindFrameRecord.
  std::optional<uintptr_t> Word(uintptr_t address) {
    uintptr_t word;
    return stack_.Read(address, word) ? std::optional(word) : std::nullopt;
  }
  cpu::Instruction At(uintptr_t address) { return code_.At(address); }
  std::optional<uintptr_t> CallBefore(uintptr_t address) {
    if (ModuleOf(address - 1) == nullptr) return std::nullopt;
    const auto callee = code_.CallBefore(address);
    // One of a library's functions is reached through a stub, which is as good as a pointer.
    const bool is_stub = callee && ModuleOf(*callee) != nullptr &&
                         cpu::JumpSlot(reinterpret_cast<const uint8_t*>(*callee)) != 0;
    return is_stub ? 0 : callee;
  }

 private:
  const Module* ModuleOf(uintptr_t code) const {
    return scope_.MayRead(code) ? FindModuleOfCode(code) : nullptr;
  }

  bool IsWholeFrom(uintptr_t record) {
    constexpr int kEnoughFrames = 64;
    const std::tuple before(all_, is_interrupted_, budget_);
    all_ = RegisterFile(cpu::Registers{pc(), all_.sp(), record, 0});
    is_trying_ = true;
    int depth = 0;
    while (depth < kEnoughFrames && Next()) ++depth;
    is_trying_ = false;
    std::tie(all_, is_interrupted_, budget_) = before;
    return std::exchange(is_whole_, false) || depth == kEnoughFrames;
  }

  [[gnu::noinline]] bool LeaveSignalFrame() {
    ucontext_t context;
    constexpr size_t kThroughRegisters = 512;
    if (!CopyIfReadable(all_.sp() + cpu::kContextInSignalFrame, &context, kThroughRegisters)) {
      return false;
    }
    all_ = RegisterFile(context);
    return is_interrupted_ = true;
  }

  const WalkingScope& scope_;
  StackReader stack_;
  CodeReader code_;
  RegisterFile all_;
  bool is_interrupted_ = true;
  bool is_trying_ = false;
  bool is_whole_ = false;
  int budget_ = kInstructionBudget;
};

}  // namespace

WalkingScope::WalkingScope(bool sees_unloading) : sees_unloading_(sees_unloading) {
  ++walking;
  may_walk_ = unloading == 0;
}

WalkingScope::~WalkingScope() { --walking; }

bool WalkingScope::MayRead(uintptr_t address) const {
  if (sees_unloading_) return true;
  for (const Module* module = FirstModule(); module != nullptr; module = module->next) {
    if (module->permanent && address >= module->start && address < module->end) return true;
  }
  return false;
}

void WalkingScope::FindPermanentModules() {
  const auto find = [](dl_phdr_info* object, size_t, void*) {
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type == PT_LOAD) FindModule(object->dlpi_addr + segment.p_vaddr);
    }
    return 0;
  };
  dl_iterate_phdr(find, nullptr);
}

size_t CaptureBlockedStack(const WalkingScope& scope, const BlockedCall& call,
                           StackReader::Copy& copy, std::span<uintptr_t> out) {
  size_t depth = 0;
  Walk walk(scope, call, copy);
  do {
    out[depth++] = walk.pc();
  } while (depth < out.size() && walk.Next());
  copy = {};  // Its pointers would hide leaks.
  return depth;
}

UnloadingScope::UnloadingScope() {
  ++unloading;
  const KeepErrno keep_errno;
  while (walking != 0) Sleep(kNanosecondsPerSecond / 20'000);
}

UnloadingScope::~UnloadingScope() {
  if (--unloading < 0) ++unloading;  // The library's destructor has forked.
}

void UnloadingScope::ForgetOthersAfterFork() {
  unloading = 0;
  walking = 0;
}

}  // namespace tally
