// Marks as instructions.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "tools/plugins/common/marks.h"

namespace tally::plugins::clang {

using namespace llvm;

// A mark is a call of llvm.sideeffect, which the inliner takes as free, with one of these
// attributes. Every real call has the second too, which also keeps two from being merged.
inline constexpr char kEnter[] = "tallyprof-enter";
inline constexpr char kCall[] = "tallyprof-call";

// In code that is not instrumented, they are calls of these, since one takes the other's result.
inline constexpr char kInherit[] = "tallyprof.inherit";
inline constexpr char kInheritedCall[] = "tallyprof.inherited_call";

// On a real call once the plan is made, and on a function that has had one.
inline constexpr char kMarker[] = "tallyprof-marker";
inline constexpr char kHasCounters[] = "tallyprof-counters";

// On a module, from its first pass to its last.
inline constexpr char kHasMarks[] = "tallyprof.marks";

inline bool HasMarks(const Module& module) { return module.getNamedMetadata(kHasMarks) != nullptr; }

inline std::string_view TextOf(const CallBase& call, StringRef attribute) {
  const StringRef text = call.getAttributes().getFnAttr(attribute).getValueAsString();
  return {text.data(), text.size()};
}

inline void SetText(CallBase& call, StringRef attribute, std::string_view text) {
  call.addFnAttr(Attribute::get(call.getContext(), attribute, {text.data(), text.size()}));
}

inline void RemoveText(CallBase& call, StringRef attribute) {
  call.setAttributes(call.getAttributes().removeFnAttribute(call.getContext(), attribute));
}

// It is then neither dropped nor in the way of the program's own memory accesses.
inline CallInst* MakeInert(CallInst* call) {
  call->setOnlyAccessesInaccessibleMemory();
  call->setDoesNotThrow();
  call->addFnAttr(Attribute::WillReturn);
  SetText(*call, "call-inline-cost", "0");
  return call;
}

// What a direct call leads to, behind any alias; else null.
inline Function* CalleeOf(const CallBase& call) {
  return dyn_cast<Function>(call.getCalledOperand()->stripPointerCastsAndAliases());
}

inline bool Calls(const CallBase& call, StringRef name) {
  const Function* callee = call.getCalledFunction();
  return callee != nullptr && callee->getName() == name;
}

inline bool IsRealCall(const CallBase& call) {
  return !call.isInlineAsm() && !isa<IntrinsicInst>(call) && !Calls(call, kInherit) &&
         !Calls(call, kInheritedCall);
}

}  // namespace tally::plugins::clang
