// Before any optimisation: marks the start of each function and its calls.
#pragma once

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>

#include <unordered_map>

#include "tools/plugins/llvm/marks.h"

namespace tally::plugins::clang {

// -finstrument-function-entry-bare sets it, on just the functions that the hooks would count.
inline constexpr char kRequest[] = "instrument-function-entry-inlined";

inline bool IsInstrumented(const Function& function) {
  return function.getFnAttribute(kRequest).getValueAsString() == "__cyg_profile_func_enter_bare";
}

// Clang moves an OpenMP construct into functions of its own, which only the original refers to.
// Returns that one, or else `function`.
inline const Function& SourceOf(const Function& function) {
  const StringRef name = function.getName();
  if (!name.contains(".omp_outlined") && !name.contains(".omp_task_") &&
      !name.contains(".omp.reduction.") && !name.contains(".omp.copyprivate.")) {
    return function;
  }
  std::vector<const User*> users(function.user_begin(), function.user_end());
  while (!users.empty()) {
    const User* user = users.back();
    users.pop_back();
    if (isa<ConstantExpr>(user)) users.insert(users.end(), user->user_begin(), user->user_end());
    const auto* instruction = dyn_cast<Instruction>(user);
    if (instruction != nullptr && instruction->getFunction() != &function) {
      return SourceOf(*instruction->getFunction());
    }
  }
  return function;
}

class Marker {
 public:
  explicit Marker(Module& module)
      : module_(module),
        library_(Triple(module.getTargetTriple())),
        builder_(module.getContext()) {}

  void Mark(Function& function) {
    const Function& source = SourceOf(function);
    if (function.isDeclaration() || function.hasFnAttribute(Attribute::Naked)) return;
    std::vector<CallBase*> calls;
    for (Instruction& instruction : instructions(function)) {
      auto* call = dyn_cast<CallBase>(&instruction);
      if (call != nullptr && NeedsMark(*call)) calls.push_back(call);
    }
    Instruction* first = &function.getEntryBlock().front();
    while (isa<AllocaInst>(first)) first = first->getNextNode();
    builder_.SetInsertPoint(first);
    builder_.SetCurrentDebugLocation(StartOf(function));
    IsInstrumented(source) ? MarkAsCounted(source, &source == &function, calls)
                           : MarkAsTransparent(calls);
  }

  static DebugLoc StartOf(const Function& function) {
    DISubprogram* scope = function.getSubprogram();
    if (scope == nullptr) return {};
    return DILocation::get(function.getContext(), scope->getScopeLine(), 0, scope);
  }

 private:
  // The compiler may fold or move calls such as that of strlen.
  bool NeedsMark(const CallBase& call) const {
    const Function* callee = CalleeOf(call);
    LibFunc known;
    return IsRealCall(call) && !(callee != nullptr && callee->isDeclaration() &&
                                 call.onlyReadsMemory() && library_.getLibFunc(*callee, known));
  }

  std::string_view PathOf(const DIFile* file) {
    const auto [path, is_new] = paths_.try_emplace(file);
    if (is_new && file != nullptr) {
      path->second = WholePath(file->getDirectory().str(), file->getFilename().str());
    }
    return path->second;
  }

  SourceLine PlaceOf(const Function& function) {
    if (const DISubprogram* scope = function.getSubprogram()) {
      return {PathOf(scope->getFile()), scope->getLine()};
    }
    const bool is_own = function.hasLocalLinkage() || function.hasExternalLinkage();
    return {is_own ? std::string_view(module_.getSourceFileName()) : ""};
  }

  void AddMark(StringRef attribute, std::string_view text) {
    CallInst* mark =
        builder_.CreateIntrinsic(Intrinsic::sideeffect, ArrayRef<Type*>(), ArrayRef<Value*>());
    SetText(*mark, attribute, text);
  }

  void MarkAsCounted(const Function& function, bool is_entered,
                     const std::vector<CallBase*>& calls) {
    const std::string symbol = GlobalValue::dropLLVMManglingEscape(function.getName()).str();
    const FunctionMark own = {symbol, PlaceOf(function)};
    const std::string text = own.Text();
    if (is_entered) AddMark(kEnter, text);
    for (CallBase* call : calls) {
      const DILocation* at = call->getDebugLoc();
      const bool has_line = at != nullptr && at->getLine() != 0;
      const SourceLine place =
          has_line ? SourceLine{PathOf(at->getFile()), at->getLine()} : own.start;
      const Function* callee = CalleeOf(*call);
      const std::string site = callee != nullptr && IsInnerCall(symbol, callee->getName())
                                   ? std::string(kInnerCall)
                                   : CallMark{text, place}.Text();
      SetText(*call, kCall, site);
      if (callee != nullptr && callee->isDeclaration()) continue;  // It cannot be inlined.
      builder_.SetInsertPoint(call);
      AddMark(kCall, site);
    }
  }

  void MarkAsTransparent(const std::vector<CallBase*>& calls) {
    if (calls.empty()) return;
    Type* number = builder_.getInt32Ty();
    Value* origin = MakeInert(builder_.CreateCall(module_.getOrInsertFunction(kInherit, number)));
    for (CallBase* call : calls) {
      builder_.SetInsertPoint(call);
      MakeInert(builder_.CreateCall(
          module_.getOrInsertFunction(kInheritedCall, builder_.getVoidTy(), number), origin));
    }
  }

  Module& module_;
  const TargetLibraryInfoImpl library_;
  IRBuilder<> builder_;
  std::unordered_map<const DIFile*, std::string> paths_;
};

// False if the module is not to be counted.
inline bool PlaceMarks(Module& module) {
  if (none_of(module, IsInstrumented)) return false;
  const Triple target(module.getTargetTriple());
  if (!target.isOSBinFormatELF() || module.getDataLayout().getPointerSize() != sizeof(uint64_t) ||
      (target.getArch() != Triple::x86_64 && target.getArch() != Triple::aarch64)) {
    for (Function& function : module) function.removeFnAttr(kRequest);
    return true;  // Such as the half of a CUDA program that runs on the device.
  }
  module.getOrInsertNamedMetadata(kHasMarks);
  Marker marker(module);
  for (Function& function : module) marker.Mark(function);
  for (Function& function : module) {
    if (IsInstrumented(function)) function.removeFnAttr(kRequest);
  }
  return true;
}

}  // namespace tally::plugins::clang
