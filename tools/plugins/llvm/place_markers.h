// After all optimisation: gives real calls their markers.
#pragma once

#include <llvm/IR/InstIterator.h>

#include "tools/plugins/llvm/object.h"

namespace tally::plugins::clang {

// Whether the code generator could jump to the callee. If it then does not, the marker still holds.
inline bool IsInTailPosition(const CallInst& call) {
  constexpr int kMostBlocks = 3;
  const Instruction* next = call.getNextNode();
  for (int blocks = 0; call.isTailCall() && blocks < kMostBlocks;) {
    const auto* intrinsic = dyn_cast<IntrinsicInst>(next);
    if (isa<PHINode, CastInst, ExtractValueInst, InsertValueInst>(next) ||
        (intrinsic != nullptr && intrinsic->isAssumeLikeIntrinsic())) {
      next = next->getNextNode();
    } else if (next->isTerminator() && next->getNumSuccessors() == 1) {
      next = &next->getSuccessor(0)->front();
      ++blocks;
    } else {
      return isa<ReturnInst>(next);
    }
  }
  return false;
}

// A tail call hides its caller from any callback of code that is not instrumented. So it stays only
// where a program may rely on it: if it is demanded, leads to a known function, or could recur.
inline bool KeepsTail(const CallInst& call, const Object& object) {
  if (call.isMustTailCall()) return true;
  if (!IsInTailPosition(call)) return false;
  const Function* callee = CalleeOf(call);
  if (!object.MarkOf(callee).empty()) return true;
  if (callee != nullptr && (!callee->isDeclaration() || object.IsInLibrary(*callee))) return false;
  const Function& own = *call.getFunction();
  return call.getType()->getTypeID() == own.getReturnType()->getTypeID() &&
         call.arg_size() == own.arg_size();
}

inline void ForbidTail(CallBase& call) {
  auto* plain = dyn_cast<CallInst>(&call);
  if (plain != nullptr && !plain->isMustTailCall()) plain->setTailCallKind(CallInst::TCK_NoTail);
}

inline void AddTailNote(CallInst& call, std::string_view site, Object& object) {
  IRBuilder<> builder(&call);
  std::vector<Value*> inputs = {Object::AddReturnAddress(builder)};
  uint32_t index = 0;
  if (const Function* callee = CalleeOf(call)) {
    const std::string symbol = GlobalValue::dropLLVMManglingEscape(callee->getName()).str();
    index = object.table.AddSite(site, abi::SiteKind::kDirectTail, symbol);
  } else {
    inputs.push_back(call.getCalledOperand());
    index = object.table.AddSite(site, abi::SiteKind::kIndirectTail);
  }
  object.AddAssembly(builder, NoteCode(object.cpu, index, static_cast<int>(inputs.size())), inputs);
}

inline void AddMarker(CallBase& call, std::string_view site, Object& object) {
  call.addFnAttr(Attribute::NoMerge);
  auto* plain = dyn_cast<CallInst>(&call);
  const bool is_transparent = site == kTransparentCall;
  if (!is_transparent && site != kUnknownCall && plain != nullptr && KeepsTail(*plain, object)) {
    return AddTailNote(*plain, site, object);
  }
  if (!is_transparent) ForbidTail(call);
  IRBuilder<> builder(&call);
  const uint32_t index = object.table.AddSite(site);
  const Function* callee = CalleeOf(call);
  const bool may_be_inlined = object.is_optimized_again && !call.isNoInline() &&
                              (callee == nullptr || !object.IsInLibrary(*callee));
  object.AddAssembly(
      builder, may_be_inlined ? NoteCode(object.cpu, index, 0) : MarkerCode(object.cpu, index), {});
}

inline void PlaceMarkers(Function& function, Object& object) {
  const bool is_instrumented = !object.MarkOf(&function).empty();
  bool calls_anything = false;
  for (Instruction& instruction : instructions(function)) {
    auto* call = dyn_cast<CallBase>(&instruction);
    if (call == nullptr || isa<DbgInfoIntrinsic>(call)) continue;
    calls_anything |= IsRealCall(*call) || call->isInlineAsm();
    if (const std::string_view site = TextOf(*call, kMarker); !site.empty()) {
      AddMarker(*call, site, object);
    } else if (is_instrumented && !call->isInlineAsm() &&
               object.MarkIfCountedByCallers(CalleeOf(*call)).empty()) {
      ForbidTail(*call);
    }
    RemoveText(*call, kMarker);
    RemoveText(*call, kCall);
  }
  function.removeFnAttr(kHasCounters);
  // Its calls are charged to whoever its own return address names.
  if (object.is_optimized_again && !is_instrumented && calls_anything) {
    function.removeFnAttr(Attribute::AlwaysInline);
    function.addFnAttr(Attribute::NoInline);
  }
}

}  // namespace tally::plugins::clang
