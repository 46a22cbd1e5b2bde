#include "tools/plugins/common/plan.h"
#include "tools/plugins/gcc/passes.h"
#include "tools/plugins/gcc/statements.h"

namespace tally::plugins::gcc {
namespace {

bool IsMovable(const gimple* call) {
  return (gimple_call_flags(call) & (ECF_CONST | ECF_PURE)) != 0;
}

bool IsBarrier(function* body, gimple* statement) {
  const auto* assembly = dyn_cast<gasm*>(statement);
  return (assembly != nullptr && gimple_asm_volatile_p(assembly)) ||
         stmt_could_throw_p(body, statement);
}

std::optional<Step> StepOf(const Mark& mark, gimple* statement) {
  switch (mark.kind) {
    case Mark::Kind::kEnter:
      return Step{Step::Kind::kEnter, statement, mark.text};
    case Mark::Kind::kCall:
      return Step{Step::Kind::kCall, statement, {}, mark.text};
    case Mark::Kind::kInherit:
      return Step{Step::Kind::kInherit, statement};
    case Mark::Kind::kInheritedCall: {
      gimple* inherit = TREE_CODE(mark.value) == SSA_NAME ? SSA_NAME_DEF_STMT(mark.value) : nullptr;
      return Step{Step::Kind::kInheritedCall, statement, {}, {}, false, inherit};
    }
    default:
      return std::nullopt;
  }
}

// A call of the part that GCC has split off a function is no call in the source.
Step StepOfCall(gimple* call) {
  cgraph_node* callee = CalleeOf(call);
  if ((callee != nullptr && callee->split_part) ||
      (gimple_call_flags(call) & ECF_RETURNS_TWICE) != 0) {
    return {Step::Kind::kBarrier, call};
  }
  Step step = {Step::Kind::kRealCall, call, MarkIfCountedByCallers(callee), {}, IsMovable(call)};
  step.returns_at_once =
      callee != nullptr && !callee->definition && IsDeallocation(SymbolOf(callee->decl));
  return step;
}

// The blocks by GCC's numbers, of which 0 is the start.
struct Code {
  explicit Code(function* body) : blocks(last_basic_block_for_fn(body)) {
    basic_block block;
    FOR_ALL_BB_FN(block, body) {
      for (unsigned at = 0; at < EDGE_COUNT(block->succs); ++at) {
        blocks[block->index].successors.push_back(EDGE_SUCC(block, at)->dest->index);
      }
      if (block->index < NUM_FIXED_BLOCKS) continue;
      for (auto at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at)) {
        Add(body, gsi_stmt(at), blocks[block->index].steps);
      }
    }
    for (Block& each : blocks) {
      for (Step& step : each.steps) {
        if (step.is_movable)
          step.call = calls[gimple_location(static_cast<gimple*>(step.statement))];
      }
    }
  }

  void Add(function* body, gimple* statement, std::vector<Step>& steps) {
    gimple_set_uid(statement, steps.size());
    if (const auto mark = Mark::In(statement)) {
      const auto step = StepOf(*mark, statement);
      if (!step) return;
      steps.push_back(*step);
      marks.push_back(statement);
      if (!step->call.empty()) calls[gimple_location(statement)] = step->call;
    } else if (IsRealCall(statement)) {
      steps.push_back(StepOfCall(statement));
    } else if (IsBarrier(body, statement)) {
      steps.push_back({Step::Kind::kBarrier, statement});
    }
  }

  std::vector<Block> blocks;
  std::vector<gimple*> marks;
  std::map<location_t, std::string_view> calls;
};

// A register may hold the counts of a loop that is sure to end, and that no other code can watch.
bool MayCountInRegister(function* body, class loop* loop) {
  if (loop->num == 0 || loop->inner != nullptr) return false;
  bool has_bound = false;
  const std::unique_ptr<basic_block[], void (*)(void*)> blocks(get_loop_body(loop), free);
  for (unsigned index = 0; index < loop->num_nodes; ++index) {
    for (auto at = gsi_start_bb(blocks[index]); !gsi_end_p(at); gsi_next(&at)) {
      gimple* statement = gsi_stmt(at);
      if (Mark::In(statement) || gimple_clobber_p(statement)) continue;
      if (IsRealCall(statement) || IsBarrier(body, statement) ||
          gimple_has_side_effects(statement)) {
        return false;
      }
    }
    for (unsigned at = 0; at < EDGE_COUNT(blocks[index]->succs); ++at) {
      edge out = EDGE_SUCC(blocks[index], at);
      if (!loop_exit_edge_p(loop, out)) continue;
      if ((out->flags & EDGE_COMPLEX) != 0) return false;
      tree_niter_desc trips;
      has_bound = has_bound || number_of_iterations_exit_assumptions(loop, out, &trips, nullptr);
    }
  }
  return has_bound;
}

// A counter stands for many calls. Its time goes to the code around it, not to the first of those.
location_t LocationOfWorkNear(gimple* mark) {
  for (const auto move : {gsi_next_nondebug, gsi_prev_nondebug}) {
    for (gimple_stmt_iterator at = gsi_for_stmt(mark); !gsi_end_p(at); move(&at)) {
      const gimple* statement = gsi_stmt(at);
      if (!Mark::In(statement) && !gimple_clobber_p(statement) &&
          LOCATION_LOCUS(gimple_location(statement)) != UNKNOWN_LOCATION) {
        return gimple_location(statement);
      }
    }
  }
  return gimple_location(mark);
}

class Counters {
 public:
  // Looks at the loops before anything changes.
  Counters(function* body, const Plan& plan, bool may_use_registers) {
    if (!may_use_registers) return;
    for (const Plan::Count& count : plan.counts) {
      class loop* loop = gimple_bb(static_cast<gimple*>(count.statement))->loop_father;
      const auto [entry, is_new] = suits_.try_emplace(loop);
      if (is_new) entry->second = MayCountInRegister(body, loop);
    }
  }

  void Add(gimple* statement, uint32_t counter) {
    const location_t location = LocationOfWorkNear(statement);
    class loop* loop = gimple_bb(statement)->loop_father;
    gimple_seq code = nullptr;
    if (suits_[loop]) {
      tree& sum = sums_[{loop, counter}];
      if (sum == nullptr) sum = NewSum(loop, counter, location);
      gimple_seq_add_stmt(&code,
                          gimple_build_assign(sum, PLUS_EXPR, sum, build_one_cst(TREE_TYPE(sum))));
    } else {
      AddAssembly(code, CountCode(kCpu, counter, false),
                  {AddBase(code, gimple_bb(statement), location)}, location);
    }
    InsertBefore(statement, code);
  }

 private:
  static tree LoadBase(gimple_seq& code, location_t location) {
    return TREE_VALUE(gimple_asm_output_op(AddAssembly(code, CountersCode(kCpu), {}, location), 0));
  }

  // A load of the address takes as much code as a count, so one serves all that it dominates.
  tree AddBase(gimple_seq& code, basic_block block, location_t location) {
    for (basic_block above = block; above != nullptr && optimize != 0;
         above = get_immediate_dominator(CDI_DOMINATORS, above)) {
      if (const auto known = bases_.find(above); known != bases_.end()) return known->second;
    }
    return bases_[block] = LoadBase(code, location);
  }

  static tree NewSum(class loop* loop, uint32_t counter, location_t location) {
    tree sum = create_tmp_reg(uint64_type_node, "calls");
    gsi_insert_on_edge(loop_preheader_edge(loop),
                       gimple_build_assign(sum, build_zero_cst(uint64_type_node)));
    for (const loop_exit* exit = loop->exits->next; exit->e != nullptr; exit = exit->next) {
      gimple_seq code = nullptr;
      AddAssembly(code, CountCode(kCpu, counter, true), {LoadBase(code, location), sum}, location);
      gsi_insert_seq_on_edge(exit->e, code);
    }
    return sum;
  }

  std::map<class loop*, bool> suits_;
  std::map<basic_block, tree> bases_;
  std::map<std::pair<class loop*, uint32_t>, tree> sums_;
};

// Those of one block keep their order.
void PutDominatorsFirst(std::vector<Plan::Count>& counts) {
  calculate_dominance_info(CDI_DOMINATORS);
  const auto order = [](const Plan::Count& count) {
    gimple* statement = static_cast<gimple*>(count.statement);
    return std::pair(bb_dom_dfs_in(CDI_DOMINATORS, gimple_bb(statement)), gimple_uid(statement));
  };
  std::sort(counts.begin(), counts.end(),
            [&](const Plan::Count& a, const Plan::Count& b) { return order(a) < order(b); });
}

void AddEntry(function* body, const Plan::Entry& entry) {
  auto* statement = static_cast<gimple*>(entry.statement);
  gimple_seq code = nullptr;
  tree return_address = AddReturnAddress(code);
  AddAssembly(code, EntryCode(kCpu, entry.entry), {return_address},
              statement != nullptr ? gimple_location(statement) : DECL_SOURCE_LOCATION(body->decl));
  statement != nullptr ? InsertBefore(statement, code) : InsertAtStart(body, code);
}

// If a later pass made a loop of a recursion, it would run the entry again.
void AddMarker(function* body, const Plan::Marker& marker) {
  auto* call = static_cast<gimple*>(marker.statement);
  const location_t location = gimple_location(call);
  gimple_stmt_iterator at = gsi_for_stmt(call);
  gsi_insert_before(&at, Mark{Mark::Kind::kMarker, marker.call}.Build(location), GSI_SAME_STMT);
  const cgraph_node* callee = CalleeOf(call);
  if (callee != nullptr && callee->decl == body->decl && !stmt_ends_bb_p(call)) {
    gsi_insert_after(&at, Mark{Mark::Kind::kFence}.Build(location), GSI_SAME_STMT);
  }
}

}  // namespace

cgraph_node* CalleeOf(const gimple* call) {
  tree declaration = gimple_call_fndecl(call);
  cgraph_node* node = declaration != nullptr ? cgraph_node::get(declaration) : nullptr;
  return node != nullptr ? node->ultimate_alias_target() : nullptr;
}

std::string_view MarkIfCountedByCallers(cgraph_node* node) {
  const bool is_local = node != nullptr && node->local && !node->used_from_other_partition &&
                        !node->in_other_partition &&
                        (flags_from_decl_or_type(node->decl) & ECF_RETURNS_TWICE) == 0;
  return is_local ? MarkOf(node->decl) : "";
}

void PlaceCounters(function* body, Table& table, bool may_use_registers) {
  may_use_registers = may_use_registers && number_of_loops(body) > 1;
  if (may_use_registers) {
    loop_optimizer_init(LOOPS_NORMAL | LOOPS_HAVE_RECORDED_EXITS);
    scev_initialize();
  }
  const Code code(body);
  const bool is_local = !MarkIfCountedByCallers(cgraph_node::get(body->decl)).empty();
  Plan plan = MakePlan(code.blocks, is_local, table);
  PutDominatorsFirst(plan.counts);
  Counters counters(body, plan, may_use_registers);
  for (const Plan::Count& count : plan.counts) {
    counters.Add(static_cast<gimple*>(count.statement), count.counter);
  }
  gsi_commit_edge_inserts();
  if (may_use_registers) {
    scev_finalize();
    free_numbers_of_iterations_estimates(body);
    loop_optimizer_finalize();
  }
  for (const Plan::Entry& entry : plan.entries) AddEntry(body, entry);
  for (const Plan::Marker& marker : plan.markers) AddMarker(body, marker);
  for (gimple* mark : code.marks) Remove(mark);
  // Were it now found to be pure, callers that come later could drop calls before counting them.
  if (is_local) {
    const Mark fence = {Mark::Kind::kFence};
    InsertAtStart(body, gimple_seq_alloc_with_stmt(fence.Build(UNKNOWN_LOCATION)));
  }
}

}  // namespace tally::plugins::gcc
