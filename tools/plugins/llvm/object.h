// The table and the data of one module, and the assembly that refers to them.
#pragma once

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

#include <unordered_map>

#include "tools/plugins/common/assembly.h"
#include "tools/plugins/llvm/marks.h"

namespace tally::plugins::clang {

class Object {
 public:
  // Make it while all marks are still there.
  explicit Object(Module& module)
      : cpu(Triple(module.getTargetTriple()).isAArch64() ? Cpu::kAarch64 : Cpu::kX86_64),
        is_optimized_again(module.getModuleFlag("EnableSplitLTOUnit") != nullptr),
        module_(module),
        library_(Triple(module.getTargetTriple())),
        unit_(NewData("tallyprof.unit", ConstantInt::getFalse(module.getContext()), false)),
        sites_(NewData("tallyprof.gates", ConstantInt::getFalse(module.getContext()), false)) {
    for (Function& function : module) {
      const std::string_view mark = FirstMark(function);
      if (mark.empty()) continue;
      if (!is_optimized_again && IsWorthOwnCopy(function)) {
        function.setComdat(nullptr);
        function.setLinkage(GlobalValue::InternalLinkage);
      }
      functions_[&function] = {mark, function.hasLocalLinkage() && IsOnlyCalled(function)};
    }
  }

  // The mark of an instrumented function that is defined here. Else empty.
  std::string_view MarkOf(const Function* function) const {
    const auto known = functions_.find(function);
    return known != functions_.end() ? known->second.mark : "";
  }
  std::string_view MarkIfCountedByCallers(const Function* function) const {
    const auto known = functions_.find(function);
    return known != functions_.end() && known->second.is_local ? known->second.mark : "";
  }

  // Whether it comes from the system's libraries.
  bool IsInLibrary(const Function& function) const {
    LibFunc known;
    const DISubprogram* described = function.getSubprogram();
    return function.isDeclaration() &&
           (library_.getLibFunc(function, known) || function.getName().take_front(6) == "__cxa_" ||
            (described != nullptr && described->getFilename().contains("/usr/include/")));
  }

  Value* AddAssembly(IRBuilder<>& builder, const Assembly& assembly,
                     std::vector<Value*> inputs) const {
    std::string constraints;
    for (int count = 0; count < assembly.temporaries; ++count) constraints += "=&r,";
    for (size_t count = 0; count < inputs.size(); ++count) {
      constraints += assembly.input_constraint[0] == 'a' ? "{rax}," : "r,";
    }
    const std::string text = InLlvmSyntax(assembly.text, assembly.temporaries + inputs.size());
    inputs.insert(inputs.end(), {unit_, sites_});
    constraints += cpu == Cpu::kX86_64 ? "i,i,~{flags}" : "S,S,~{cc}";
    for (const std::string& name : assembly.changed_registers) {
      constraints += ",~{" + (name == "x30" ? "lr" : name) + "}";
    }
    const std::vector<Type*> temporaries(assembly.temporaries, builder.getInt64Ty());
    Type* result = temporaries.empty()       ? builder.getVoidTy()
                   : temporaries.size() == 1 ? temporaries[0]
                                             : StructType::get(builder.getContext(), temporaries);
    std::vector<Type*> types;
    types.reserve(inputs.size());
    for (const Value* input : inputs) types.push_back(input->getType());
    auto* type = FunctionType::get(result, types, false);
    return MakeInert(
        builder.CreateCall(type, InlineAsm::get(type, text, constraints, true), inputs));
  }

  static Value* AddReturnAddress(IRBuilder<>& builder) {
    return builder.CreateIntrinsic(Intrinsic::returnaddress, {}, {builder.getInt32(0)});
  }

  void Finish() {
    module_.eraseNamedMetadata(module_.getNamedMetadata(kHasMarks));
    if (table.IsUsed()) {
      IRBuilder<> builder(module_.getContext());
      const std::string bytes = table.Packed();
      const auto zeros = [&](const char* name, Type* type, size_t count) {
        return NewData(name, Constant::getNullValue(ArrayType::get(type, count)), false);
      };
      GlobalVariable* scratch =
          zeros("tallyprof.scratch", builder.getInt64Ty(), table.counter_count());
      GlobalVariable* sites = zeros("tallyprof.sites", builder.getInt8Ty(), table.site_count());
      GlobalVariable* packed =
          NewData("tallyprof.table",
                  ConstantDataArray::getString(builder.getContext(), bytes, false), true);
      const uint32_t flags = is_optimized_again     ? abi::kIsOptimizedAgain | abi::kLeavesNotes
                             : table.HasTailSites() ? uint32_t{abi::kLeavesNotes}
                                                    : 0;
      Constant* unit =
          ConstantStruct::getAnon({builder.getInt64(0), scratch, builder.getInt32(abi::kVersion),
                                   builder.getInt32(table.counter_count()), scratch, sites, packed,
                                   builder.getInt32(bytes.size()), builder.getInt32(flags)});
      Replace(*sites_, *sites);
      Replace(*unit_, *NewData("tallyprof.object", unit, false));
    }
    unit_->eraseFromParent();
    sites_->eraseFromParent();
  }

  const Cpu cpu;
  // No plugin can be loaded into older linkers, so counting must survive their inlining.
  const bool is_optimized_again;
  Table table;

 private:
  struct Instrumented {
    std::string_view mark;
    bool is_local;
  };

  // Parts that are split off a function, such as a coroutine's, do not begin with its mark.
  static std::string_view FirstMark(const Function& function) {
    constexpr int kMostBlocks = 8;
    const BasicBlock* block = function.isDeclaration() ? nullptr : &function.getEntryBlock();
    for (int count = 0; block != nullptr && count < kMostBlocks; ++count) {
      for (const Instruction& instruction : *block) {
        const auto* call = dyn_cast<CallBase>(&instruction);
        if (call == nullptr) continue;
        if (!TextOf(*call, kEnter).empty()) return TextOf(*call, kEnter);
        if (!isa<IntrinsicInst>(call) || !TextOf(*call, kCall).empty()) return {};
      }
      block = block->getSingleSuccessor();
    }
    return {};
  }

  static bool IsOnlyCalled(const Function& function) {
    return all_of(function.uses(), [](const Use& use) {
      const auto* call = dyn_cast<CallBase>(use.getUser());
      return isa<BlockAddress>(use.getUser()) || (call != nullptr && call->isCallee(&use));
    });
  }

  // Each object may have its own copy of an inline function whose address it does not take. That
  // needs no entry, which in a small function would be much of the code and of the time.
  static bool IsWorthOwnCopy(const Function& function) {
    constexpr int kMostInstructions = 48;
    const auto is_work = [](const Instruction& each) {
      return !isa<IntrinsicInst, CastInst, GetElementPtrInst>(each);
    };
    return function.hasLinkOnceODRLinkage() && IsOnlyCalled(function) &&
           (!function.hasComdat() || function.getComdat()->getUsers().size() == 1) &&
           count_if(instructions(function), is_work) <= kMostInstructions;
  }

  // The two addresses are the operands from `first_address` on.
  std::string InLlvmSyntax(std::string_view text, size_t first_address) const {
    std::string out;
    for (size_t at = 0; at < text.size(); ++at) {
      const char next = at + 1 < text.size() ? text[at + 1] : '\0';
      if (text[at] == '@' && (next == 'U' || next == 'S')) {
        out += "${" + std::to_string(first_address + (text[++at] == 'S' ? 1 : 0)) +
               (cpu == Cpu::kX86_64 ? ":c}" : "}");
      } else if (text[at] == '@' && next >= '0' && next <= '9') {
        out += '$';
      } else {
        out.append(text[at] == '$' ? 2 : 1, text[at]);
      }
    }
    return out;
  }

  GlobalVariable* NewData(const std::string& name, Constant* value, bool is_constant) const {
    auto* data = new GlobalVariable(module_, value->getType(), is_constant,
                                    GlobalValue::PrivateLinkage, value, name);
    data->setAlignment(Align(sizeof(uint64_t)));
    return data;
  }

  static void Replace(GlobalVariable& placeholder, GlobalVariable& data) {
    placeholder.replaceAllUsesWith(ConstantExpr::getPointerCast(&data, placeholder.getType()));
  }

  Module& module_;
  const TargetLibraryInfoImpl library_;
  // Both stand in until the sizes are known.
  GlobalVariable* const unit_;
  GlobalVariable* const sites_;
  std::unordered_map<const Function*, Instrumented> functions_;
};

}  // namespace tally::plugins::clang
