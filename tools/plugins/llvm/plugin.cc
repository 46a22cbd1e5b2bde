// The LLVM pass plugin. Its parts are headers of one unit, since LLVM's take long to compile.
#include <llvm/Passes/PassBuilder.h>
#if __has_include(<llvm/Plugins/PassPlugin.h>)
#include <llvm/Plugins/PassPlugin.h>
#else
#include <llvm/Passes/PassPlugin.h>
#endif

#include "tools/plugins/llvm/place_counters.h"
#include "tools/plugins/llvm/place_markers.h"
#include "tools/plugins/llvm/place_marks.h"

namespace tally::plugins::clang {
namespace {

// What the passes share while they run on one module.
class State {
 public:
  explicit State(PassBuilder& builder) {
    // A loop whose counts have gone into registers may become a memset, or go, as in the plain
    // build.
    cantFail(builder.parsePassPipeline(loop_passes_,
                                       "loop(indvars,loop-idiom,loop-deletion),simplifycfg"));
  }

  Object& ObjectOf(Module& module) { return object_ ? *object_ : object_.emplace(module); }

  void Count(Function& function, FunctionAnalysisManager& analyses) {
    const bool has_changed_loop =
        PlaceCounters(function, ObjectOf(*function.getParent()), analyses);
    analyses.invalidate(function, PreservedAnalyses::none());
    if (has_changed_loop) loop_passes_.run(function, analyses);
  }

  void Finish(Module& module) {
    ObjectOf(module).Finish();
    object_.reset();
  }

 private:
  FunctionPassManager loop_passes_;
  std::optional<Object> object_;
};

struct MarksPass : PassInfoMixin<MarksPass> {
  static bool isRequired() { return true; }
  static PreservedAnalyses run(Module& module, ModuleAnalysisManager&) {
    return PlaceMarks(module) ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

struct CountersPass : PassInfoMixin<CountersPass> {
  PreservedAnalyses run(Function& function, FunctionAnalysisManager& analyses) const {
    if (!HasMarks(*function.getParent())) return PreservedAnalyses::all();
    state->Count(function, analyses);
    return PreservedAnalyses::none();
  }

  std::shared_ptr<State> state;
};

struct MarkersPass : PassInfoMixin<MarkersPass> {
  static bool isRequired() { return true; }
  PreservedAnalyses run(Module& module, ModuleAnalysisManager& outer) const {
    if (!HasMarks(module)) return PreservedAnalyses::all();
    auto& analyses = outer.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager();
    for (Function& function : module) {
      if (function.isDeclaration()) continue;
      if (!function.hasFnAttribute(kHasCounters)) state->Count(function, analyses);
      PlaceMarkers(function, state->ObjectOf(module));
    }
    state->Finish(module);
    return PreservedAnalyses::none();
  }

  std::shared_ptr<State> state;
};

void AddPasses(PassBuilder& builder) {
  const auto state = std::make_shared<State>(builder);
  builder.registerPipelineStartEPCallback(
      [](ModulePassManager& passes, auto...) { passes.addPass(MarksPass()); });
  // Without optimisation, coroutines are split only later. Before ThinLTO it is not called.
  builder.registerVectorizerStartEPCallback(
      [=](FunctionPassManager& passes, OptimizationLevel level) {
        if (level != OptimizationLevel::O0) passes.addPass(CountersPass{{}, state});
      });
  builder.registerOptimizerLastEPCallback([=](ModulePassManager& passes, auto...) {
    passes.addPass(MarkersPass{{}, state});
  });
}

}  // namespace
}  // namespace tally::plugins::clang

extern "C" [[gnu::visibility("default")]] llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "tallyprof", PACKAGE_VERSION, tally::plugins::clang::AddPasses};
}
