// After inlining, and before the vectoriser: turns the marks into counters and entries.
#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "tools/plugins/common/plan.h"
#include "tools/plugins/llvm/object.h"
#include "tools/plugins/llvm/place_marks.h"

namespace tally::plugins::clang {

inline std::optional<Step> StepOf(Instruction& instruction, const Object& object) {
  using Kind = Step::Kind;
  auto* call = dyn_cast<CallBase>(&instruction);
  if (call == nullptr) return std::nullopt;
  if (Calls(*call, kInherit)) return Step{Kind::kInherit, call};
  if (Calls(*call, kInheritedCall)) {
    return Step{Kind::kInheritedCall, call, {}, {}, false, call->getArgOperand(0)};
  }
  const std::string_view site = TextOf(*call, kCall);
  if (IsRealCall(*call)) {
    const bool is_movable = call->onlyReadsMemory();
    const std::string_view callee = object.MarkIfCountedByCallers(CalleeOf(*call));
    if (is_movable && site.empty() && callee.empty()) return std::nullopt;
    Step step = {Kind::kRealCall, call, callee, site, is_movable};
    const Function* target = CalleeOf(*call);
    step.returns_at_once =
        target != nullptr && target->isDeclaration() && IsDeallocation(target->getName().str());
    return step;
  }
  if (!site.empty()) return Step{Kind::kCall, call, {}, site};
  if (!TextOf(*call, kEnter).empty()) return Step{Kind::kEnter, call, TextOf(*call, kEnter)};
  const auto* assembly = dyn_cast<InlineAsm>(call->getCalledOperand());
  if (assembly != nullptr ? assembly->hasSideEffects() : call->doesNotReturn()) {
    return Step{Kind::kBarrier, call};
  }
  return std::nullopt;
}

inline bool IsMark(const Step& step) {
  return step.kind != Step::Kind::kRealCall && step.kind != Step::Kind::kBarrier;
}

inline Instruction* InstructionOf(void* statement) { return static_cast<CallBase*>(statement); }

inline std::vector<Block> BlocksOf(Function& function, const Object& object) {
  DenseMap<const BasicBlock*, size_t> indexes;
  for (const BasicBlock& block : function) indexes.try_emplace(&block, indexes.size());
  std::vector<Block> blocks;
  for (BasicBlock& block : function) {
    Block& made = blocks.emplace_back();
    for (const BasicBlock* next : successors(&block)) made.successors.push_back(indexes[next]);
    for (Instruction& instruction : block) {
      if (const auto step = StepOf(instruction, object)) made.steps.push_back(*step);
    }
  }
  return blocks;
}

// A counter stands for many calls. Its time goes to the code behind it, not to the first of those.
inline DebugLoc LocationOfWorkAfter(const Instruction& mark) {
  for (const Instruction* next = &mark; next != nullptr; next = next->getNextNode()) {
    const DebugLoc& location = next->getDebugLoc();
    if (!isa<IntrinsicInst, CastInst, GetElementPtrInst>(next) && location &&
        location.getLine() != 0) {
      return location;
    }
  }
  return mark.getDebugLoc();
}

class Counters {
 public:
  // Looks at the loops before anything changes.
  Counters(Function& function, const Plan& plan, const Object& object,
           FunctionAnalysisManager& analyses)
      : function_(function), object_(object), analyses_(analyses) {
    if (function.hasOptNone() || plan.counts.empty()) return;
    const LoopInfo& loops = analyses.getResult<LoopAnalysis>(function);
    std::map<const Loop*, bool> suits;
    for (const Plan::Count& count : plan.counts) {
      const BasicBlock* block = InstructionOf(count.statement)->getParent();
      const Loop* loop = loops.getLoopFor(block);
      if (loop == nullptr) continue;
      const auto [entry, is_new] = suits.try_emplace(loop);
      if (is_new) entry->second = MayCountInRegister(*loop);
      if (entry->second) loop_of_[block] = loop;
    }
  }

  void Add(Instruction* before, uint32_t counter) {
    IRBuilder<> builder(before);
    builder.SetCurrentDebugLocation(LocationOfWorkAfter(*before));
    const Loop* loop = loop_of_.lookup(before->getParent());
    if (loop == nullptr) {
      object_.AddAssembly(builder, CountCode(object_.cpu, counter, false), {Base(builder)});
      return;
    }
    AllocaInst* sum = NewSum(*loop, counter, builder.getCurrentDebugLocation());
    builder.CreateStore(
        builder.CreateAdd(builder.CreateLoad(builder.getInt64Ty(), sum), builder.getInt64(1)), sum);
  }

  // Returns whether any are in registers.
  bool Finish() {
    ShareBases();
    if (sums_.empty()) return false;
    PromoteMemToReg(sums_, analyses_.getResult<DominatorTreeAnalysis>(function_));
    return true;
  }

 private:
  Value* Base(IRBuilder<>& builder) {
    return bases_.emplace_back(
        cast<Instruction>(object_.AddAssembly(builder, CountersCode(object_.cpu), {})));
  }

  // A load of the address takes as much code as a count, so one serves all that it dominates.
  void ShareBases() {
    if (function_.hasOptNone() || bases_.size() < 2) return;
    const DominatorTree& tree = analyses_.getResult<DominatorTreeAnalysis>(function_);
    DenseMap<const BasicBlock*, Instruction*> first;
    for (Instruction* base : bases_) {
      Instruction*& known = first[base->getParent()];
      if (known == nullptr || base->comesBefore(known)) known = base;
    }
    std::vector<Instruction*> spare;
    for (Instruction* base : bases_) {
      Instruction* outermost = base;
      for (const DomTreeNode* node = tree.getNode(base->getParent()); node != nullptr;
           node = node->getIDom()) {
        if (Instruction* other = first.lookup(node->getBlock())) outermost = other;
      }
      if (outermost == base) continue;
      base->replaceAllUsesWith(outermost);
      spare.push_back(base);
    }
    for (Instruction* base : spare) base->eraseFromParent();
  }

  // A register may hold the counts of a loop that is sure to end, and that no other code can watch.
  bool MayCountInRegister(const Loop& loop) const {
    if (!loop.isInnermost() || !loop.isLoopSimplifyForm()) return false;
    for (BasicBlock* block : loop.blocks()) {
      for (Instruction& instruction : *block) {
        const auto step = StepOf(instruction, object_);
        if ((step && !IsMark(*step)) || instruction.isVolatile() || instruction.isAtomic()) {
          return false;
        }
      }
    }
    auto& evolution = analyses_.getResult<ScalarEvolutionAnalysis>(function_);
    return !isa<SCEVCouldNotCompute>(evolution.getSymbolicMaxBackedgeTakenCount(&loop));
  }

  AllocaInst* NewSum(const Loop& loop, uint32_t counter, const DebugLoc& location) {
    IRBuilder<> builder(&function_.getEntryBlock().front());
    AllocaInst* sum = sums_.emplace_back(builder.CreateAlloca(builder.getInt64Ty()));
    builder.SetInsertPoint(loop.getLoopPreheader()->getTerminator());
    builder.CreateStore(builder.getInt64(0), sum);
    SmallVector<BasicBlock*> exits;
    loop.getUniqueExitBlocks(exits);
    for (BasicBlock* exit : exits) {
      builder.SetInsertPoint(&*exit->getFirstInsertionPt());
      builder.SetCurrentDebugLocation(location);
      object_.AddAssembly(builder, CountCode(object_.cpu, counter, true),
                          {Base(builder), builder.CreateLoad(builder.getInt64Ty(), sum)});
    }
    return sum;
  }

  Function& function_;
  const Object& object_;
  FunctionAnalysisManager& analyses_;
  DenseMap<const BasicBlock*, const Loop*> loop_of_;
  std::vector<AllocaInst*> sums_;
  std::vector<Instruction*> bases_;
};

inline void AddEntry(Function& function, const Plan::Entry& entry, const Object& object) {
  Instruction* before = InstructionOf(entry.statement);
  if (before == nullptr) before = &function.getEntryBlock().front();
  while (isa<AllocaInst>(before) && cast<AllocaInst>(before)->isStaticAlloca()) {
    before = before->getNextNode();
  }
  IRBuilder<> builder(before);
  if (entry.statement == nullptr) builder.SetCurrentDebugLocation(Marker::StartOf(function));
  object.AddAssembly(builder, EntryCode(object.cpu, entry.entry),
                     {Object::AddReturnAddress(builder)});
}

// Returns whether a loop now counts in registers.
inline bool PlaceCounters(Function& function, Object& object, FunctionAnalysisManager& analyses) {
  function.addFnAttr(kHasCounters);
  if (!function.hasOptNone()) {
    analyses.invalidate(function, LoopSimplifyPass().run(function, analyses));
  }
  const std::vector<Block> blocks = BlocksOf(function, object);
  const bool is_local = !object.MarkIfCountedByCallers(&function).empty();
  const Plan plan = MakePlan(blocks, is_local, object.table);

  Counters counters(function, plan, object, analyses);
  for (const Plan::Count& count : plan.counts) {
    counters.Add(InstructionOf(count.statement), count.counter);
  }
  for (const Plan::Entry& entry : plan.entries) AddEntry(function, entry, object);
  for (const Plan::Marker& marker : plan.markers) {
    auto* call = static_cast<CallBase*>(marker.statement);
    SetText(*call, kMarker, marker.call);
    // If a later pass made a loop of a recursion, it would run the entry again.
    auto* plain = dyn_cast<CallInst>(call);
    if (plain != nullptr && CalleeOf(*call) == &function && !plain->isMustTailCall()) {
      plain->setTailCallKind(CallInst::TCK_NoTail);
    }
  }
  for (const Block& block : blocks) {
    for (const Step& step : block.steps) {
      if (!IsMark(step)) continue;
      Instruction* mark = InstructionOf(step.statement);
      if (!mark->use_empty()) mark->replaceAllUsesWith(Constant::getNullValue(mark->getType()));
      mark->eraseFromParent();
    }
  }
  return counters.Finish();
}

}  // namespace tally::plugins::clang
