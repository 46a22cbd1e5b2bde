// After all optimisation: gives real calls their markers.
#pragma once

#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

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

// A tail call costs a note, so it stays only if it may be part of a recursion that relies on it.
inline bool KeepsTail(const CallInst& call, const Object& object) {
  if (call.isMustTailCall()) return true;
  if (!IsInTailPosition(call)) return false;
  if (const Function* callee = CalleeOf(call)) {
    return !object.MarkOf(callee).empty() ||
           (callee->isDeclaration() && !object.IsInLibrary(*callee));
  }
  const Function& own = *call.getFunction();
  return call.getType()->getTypeID() == own.getReturnType()->getTypeID() &&
         call.arg_size() == own.arg_size();
}

inline void ForbidTail(CallBase& call) {
  auto* plain = dyn_cast<CallInst>(&call);
  if (plain != nullptr && !plain->isMustTailCall()) plain->setTailCallKind(CallInst::TCK_NoTail);
}

inline void AddOrdinaryMarker(CallBase& call, uint32_t site, const Object& object) {
  IRBuilder<> builder(&call);
  const Function* callee = CalleeOf(call);
  const bool may_be_inlined = object.is_optimized_again && !call.isNoInline() &&
                              (callee == nullptr || !object.IsInLibrary(*callee));
  Value* marker = object.AddAssembly(
      builder, may_be_inlined ? NoteCode(object.cpu, site, 0) : MarkerCode(object.cpu, site), {});
  // Two calls on one line have equal markers, which would be hoisted above their branch.
  cast<CallInst>(marker)->addFnAttr(Attribute::NoMerge);
}

// Returns a copy of the call, which is made in its place while the site's gate is not open.
inline CallInst& AddOrdinaryTwin(CallInst& call, uint32_t site, const Object& object) {
  IRBuilder<> builder(&call);
  Value* gate = object.AddAssembly(builder, GateCode(object.cpu, site), {});
  Value* is_open = builder.CreateICmpEQ(gate, builder.getInt64(static_cast<int>(abi::Gate::kOpen)));
  Instruction *if_open = nullptr, *otherwise = nullptr;
  SplitBlockAndInsertIfThenElse(is_open, &call, &if_open, &otherwise);
  builder.SetInsertPoint(call.getNextNode());
  PHINode* either = call.use_empty() ? nullptr : builder.CreatePHI(call.getType(), 2);
  if (either != nullptr) call.replaceAllUsesWith(either);

  call.removeFromParent();
  builder.SetInsertPoint(if_open);
  builder.SetCurrentDebugLocation(call.getDebugLoc());
  builder.Insert(&call);
  builder.SetInsertPoint(otherwise);
  builder.SetCurrentDebugLocation(call.getDebugLoc());
  auto* twin = builder.Insert(cast<CallInst>(call.clone()));
  ForbidTail(*twin);
  twin->addFnAttr(Attribute::NoInline);
  if (either != nullptr) {
    either->addIncoming(&call, call.getParent());
    either->addIncoming(twin, twin->getParent());
  }
  return *twin;
}

inline void AddTailNote(CallInst& call, std::string_view site, Object& object) {
  const Function* callee = CalleeOf(call);
  const uint32_t index =
      callee == nullptr
          ? object.table.AddSite(site, abi::SiteKind::kIndirectTail)
          : object.table.AddSite(site, abi::SiteKind::kDirectTail,
                                 GlobalValue::dropLLVMManglingEscape(callee->getName()).str());
  if (!call.isMustTailCall())
    AddOrdinaryMarker(AddOrdinaryTwin(call, index, object), index, object);
  IRBuilder<> builder(&call);
  std::vector<Value*> inputs = {Object::AddReturnAddress(builder)};
  if (callee == nullptr) inputs.push_back(call.getCalledOperand());
  object.AddAssembly(builder, NoteCode(object.cpu, index, static_cast<int>(inputs.size())), inputs);
}

inline void AddMarker(CallBase& call, std::string_view site, Object& object) {
  call.addFnAttr(Attribute::NoMerge);
  auto* plain = dyn_cast<CallInst>(&call);
  const bool is_transparent = site == kTransparentCall;
  if (IsCallMark(site) && plain != nullptr && KeepsTail(*plain, object)) {
    return AddTailNote(*plain, site, object);
  }
  if (!is_transparent) ForbidTail(call);
  AddOrdinaryMarker(call, object.table.AddSite(site), object);
}

inline void PlaceMarkers(Function& function, Object& object) {
  const bool is_instrumented = !object.MarkOf(&function).empty();
  bool calls_anything = false;
  std::vector<CallBase*> calls;
  for (Instruction& instruction : instructions(function)) {
    auto* call = dyn_cast<CallBase>(&instruction);
    if (call != nullptr && !isa<DbgInfoIntrinsic>(call)) calls.push_back(call);
  }
  for (CallBase* call : calls) {
    calls_anything |= IsRealCall(*call) || call->isInlineAsm();
    const std::string_view site = TextOf(*call, kMarker);
    RemoveText(*call, kMarker);
    RemoveText(*call, kCall);
    if (!site.empty()) {
      AddMarker(*call, site, object);
    } else if (is_instrumented && !call->isInlineAsm() &&
               object.MarkIfCountedByCallers(CalleeOf(*call)).empty()) {
      ForbidTail(*call);
    }
  }
  function.removeFnAttr(kHasCounters);
  // Its calls are charged to whoever its own return address names.
  if (object.is_optimized_again && !is_instrumented && calls_anything) {
    function.removeFnAttr(Attribute::AlwaysInline);
    function.addFnAttr(Attribute::NoInline);
  }
}

}  // namespace tally::plugins::clang
