// The GCC plugin: its passes, and the data that it adds to the object.
#include "tools/plugins/gcc/passes.h"
#include "tools/plugins/gcc/statements.h"
// It needs the above.
#include <plugin-version.h>

// GCC loads no plugin without it.
[[gnu::visibility("default")]] int plugin_is_GPL_compatible;

namespace tally::plugins::gcc {
namespace {

constexpr char kPresenceLabel[] = ".Ltallyprof_plugin";

Table table;
bool has_counters = false;  // Of the function that is being compiled.

class Pass final : public gimple_opt_pass {
 public:
  using Work = void (*)(function*);

  Pass(const char* name, Work work, unsigned todo)
      : gimple_opt_pass({GIMPLE_PASS, name, OPTGROUP_NONE, TV_NONE, PROP_cfg, 0, 0, 0, todo}, g),
        work_(work) {}

  unsigned execute(function* body) override {
    work_(body);
    return 0;
  }

 private:
  Work work_;
};

void Count(function* body) {
  PlaceCounters(body, table, true);
  mark_virtual_operands_for_renaming(body);
  has_counters = true;
}

// Without optimisation, Count has not run.
void Finish(function* body) {
  if (!std::exchange(has_counters, false)) PlaceCounters(body, table, false);
  PlaceMarkers(body, table);
  mark_virtual_operands_for_renaming(body);
  flag_crossjumping = 0;
}

void AddPass(const char* plugin, Pass* pass, pass_positioning_ops position, const char* other) {
  register_pass_info info = {pass, other, 1, position};
  register_callback(plugin, PLUGIN_PASS_MANAGER_SETUP, nullptr, &info);
}

bool WritesCode() {
  return in_lto_p ? flag_wpa == nullptr : !flag_generate_lto || flag_fat_lto_objects;
}

// Marks that are left for the linker would vanish there in silence, unless it has the plugin.
void BeforeOptimizing(void*, void*) {
  if (in_lto_p || !flag_generate_lto) return;
  const std::string check = std::string(".ifndef ") + kPresenceLabel +
                            "\n.error \"tallyprof: objects from tallyprof-cc with -flto must be "
                            "linked by it too\"\n.endif";
  symtab->finalize_toplevel_asm(build_string(static_cast<int>(check.size() + 1), check.c_str()));
}

void StartUnit(void*, void*) {
  if (asm_out_file != nullptr && WritesCode())
    fprintf(asm_out_file, "\t.set %s, 1\n", kPresenceLabel);
}

// As abi::Unit.
void FinishUnit(void*, void*) {
  FILE* out = asm_out_file;
  if (out == nullptr || !table.IsUsed()) return;
  const std::string bytes = table.Packed();
  fprintf(out, "\t.pushsection .bss.tallyprof, \"aw\", %%nobits\n\t.balign 8\n");
  fprintf(out, ".Ltallyprof_scratch:\t.zero %zu\n", (table.counter_count() + 1) * sizeof(uint64_t));
  fprintf(out, "%s:\t.zero %zu\n", kSitesLabel, table.site_count());
  fprintf(out, "\t.section .rodata.tallyprof, \"a\"\n.Ltallyprof_table:");
  for (size_t at = 0; at < bytes.size(); ++at) {
    fprintf(out, at % 32 == 0 ? "\n\t.byte %d" : ",%d", static_cast<uint8_t>(bytes[at]));
  }
  fprintf(out, "\n\t.section .data.tallyprof, \"aw\"\n\t.balign 8\n%s:\n", kUnitLabel);
  fprintf(out, "\t.quad 0, .Ltallyprof_scratch\n\t.long %u, %zu\n", abi::kVersion,
          table.counter_count());
  fprintf(out, "\t.quad .Ltallyprof_scratch, %s, .Ltallyprof_table\n", kSitesLabel);
  fprintf(out, "\t.long %zu, %u\n\t.popsection\n", bytes.size(),
          table.HasTailSites() ? unsigned{abi::kLeavesNotes} : 0);
}

}  // namespace
}  // namespace tally::plugins::gcc

[[gnu::visibility("default")]] int plugin_init(plugin_name_args* plugin,
                                               plugin_gcc_version* version) {
  using namespace tally::plugins::gcc;
  if (strcmp(version->basever, gcc_version.basever) != 0) {
    error("tallyprof: this plugin is for GCC %s, not %s; tallyprof-cc chooses the right one",
          gcc_version.basever, version->basever);
    return 1;
  }
  const char* name = plugin->base_name;
  // A marker must stay with its own call. Finish says so again for functions with options.
  flag_crossjumping = 0;
  if (!flag_instrument_function_entry_exit) {
    AddPass(name, new Pass("tallyprof_marks", PlaceMarks, 0), PASS_POS_INSERT_AFTER, "cfg");
  }
  AddPass(name, new Pass("tallyprof_counters", Count, TODO_update_ssa | TODO_cleanup_cfg),
          PASS_POS_INSERT_BEFORE, "fix_loops");
  AddPass(name, new Pass("tallyprof_markers", Finish, TODO_update_ssa), PASS_POS_INSERT_BEFORE,
          "optimized");
  register_callback(name, PLUGIN_REGISTER_GGC_ROOTS, nullptr, const_cast<ggc_root_tab*>(kRoots));
  register_callback(name, PLUGIN_START_UNIT, StartUnit, nullptr);
  register_callback(name, PLUGIN_ALL_IPA_PASSES_START, BeforeOptimizing, nullptr);
  register_callback(name, PLUGIN_FINISH_UNIT, FinishUnit, nullptr);
  return 0;
}
