#include "tools/plugins/common/marks.h"
#include "tools/plugins/gcc/passes.h"
#include "tools/plugins/gcc/statements.h"

namespace tally::plugins::gcc {
namespace {

bool IsOfSystem(tree function) {
  return fndecl_built_in_p(function) || DECL_IN_SYSTEM_HEADER(function) ||
         SymbolOf(function).substr(0, 6) == "__cxa_";
}

// A tail call costs a note, so it stays only if it may be part of a recursion that relies on it.
bool KeepsTail(function* body, gcall* call) {
  if (const cgraph_node* callee = CalleeOf(call)) {
    return !MarkOf(callee->decl).empty() || !(callee->definition || IsOfSystem(callee->decl));
  }
  tree own = TREE_TYPE(body->decl), called = gimple_call_fntype(call);
  return types_compatible_p(TREE_TYPE(own), TREE_TYPE(called)) &&
         gimple_call_num_args(call) ==
             static_cast<unsigned>(list_length(DECL_ARGUMENTS(body->decl)));
}

// A value that has only one use is worked out there, which may take a branch or a call of libgcc.
// Neither may come between a marker and its call.
void KeepArgumentsAbove(gcall* call, gimple_seq& code) {
  for (unsigned at = 0; at < gimple_call_num_args(call); ++at) {
    tree argument = gimple_call_arg(call, at);
    if (TREE_CODE(argument) != SSA_NAME || POINTER_TYPE_P(TREE_TYPE(argument))) continue;
    const gimple* source = SSA_NAME_DEF_STMT(argument);
    if (gimple_bb(source) != gimple_bb(call) || gimple_assign_load_p(source)) continue;
    AddAssembly(code, {"", 0, "X"}, {argument}, gimple_location(call));
  }
}

void InsertMarker(gcall* call, uint32_t site) {
  gimple_seq code = nullptr;
  KeepArgumentsAbove(call, code);
  AddAssembly(code, MarkerCode(kCpu, site), {}, gimple_location(call));
  InsertBefore(call, code);
}

void InsertNote(gcall* call, uint32_t site) {
  gimple_seq code = nullptr;
  KeepArgumentsAbove(call, code);
  std::vector<tree> inputs = {AddReturnAddress(code)};
  if (CalleeOf(call) == nullptr) {
    tree target = gimple_call_fn(call);
    inputs.push_back(TREE_CODE(target) == OBJ_TYPE_REF ? OBJ_TYPE_REF_EXPR(target) : target);
  }
  AddAssembly(code, NoteCode(kCpu, site, static_cast<int>(inputs.size())), inputs,
              gimple_location(call));
  InsertBefore(call, code);
}

// Returns a copy of the call, which is made in its place while the site's gate is not open.
gcall* AddOrdinaryTwin(gcall* call, uint32_t site) {
  gimple_seq code = nullptr;
  gasm* read = AddAssembly(code, GateCode(kCpu, site), {}, gimple_location(call));
  tree open = build_int_cst(uint64_type_node, static_cast<int>(abi::Gate::kOpen));
  gcond* test =
      gimple_build_cond(EQ_EXPR, TREE_VALUE(gimple_asm_output_op(read, 0)), open, nullptr, nullptr);
  gimple_seq_add_stmt(&code, test);
  InsertBefore(call, code);

  basic_block before = gimple_bb(call);
  edge to_call = split_block(before, test);
  edge from_call = split_block(to_call->dest, call);
  basic_block aside = create_empty_bb(to_call->dest);
  if (current_loops != nullptr) add_bb_to_loop(aside, before->loop_father);
  edge to_twin = make_edge(before, aside, EDGE_FALSE_VALUE);
  edge from_twin = make_single_succ_edge(aside, from_call->dest, EDGE_FALLTHRU);
  to_call->flags = EDGE_TRUE_VALUE;
  to_call->probability = profile_probability::likely();
  to_twin->probability = profile_probability::unlikely();
  aside->count = to_twin->count();
  free_dominance_info(CDI_DOMINATORS);

  auto* twin = as_a<gcall*>(gimple_copy(call));
  gimple_call_set_tail(twin, false);
  gimple_set_vdef(twin, nullptr);
  if (tree result = gimple_call_lhs(call); result != nullptr && TREE_CODE(result) == SSA_NAME) {
    gimple_call_set_lhs(call, make_ssa_name(TREE_TYPE(result)));
    gimple_call_set_lhs(twin, make_ssa_name(TREE_TYPE(result)));
    gphi* either = create_phi_node(result, from_call->dest);
    add_phi_arg(either, gimple_call_lhs(call), from_call, UNKNOWN_LOCATION);
    add_phi_arg(either, gimple_call_lhs(twin), from_twin, UNKNOWN_LOCATION);
    update_stmt(call);
  }
  gimple_stmt_iterator at = gsi_start_bb(aside);
  gsi_insert_after(&at, twin, GSI_NEW_STMT);
  return twin;
}

uint32_t AddTailSite(gcall* call, std::string_view site, Table& table) {
  const cgraph_node* callee = CalleeOf(call);
  if (callee == nullptr) return table.AddSite(site, abi::SiteKind::kIndirectTail);
  const std::string_view mark = MarkOf(callee->decl);
  return table.AddSite(site, abi::SiteKind::kDirectTail,
                       mark.empty() ? SymbolOf(callee->decl) : FunctionMark::From(mark).symbol);
}

void AddMarker(function* body, gcall* call, std::string_view site, Table& table) {
  const bool is_demanded = gimple_call_must_tail_p(call);
  if (IsCallMark(site) && (is_demanded || (gimple_call_tail_p(call) && KeepsTail(body, call)))) {
    const uint32_t index = AddTailSite(call, site, table);
    if (!is_demanded) InsertMarker(AddOrdinaryTwin(call, index), index);
    return InsertNote(call, index);
  }
  if (site != kTransparentCall && !is_demanded) gimple_call_set_tail(call, false);
  InsertMarker(call, table.AddSite(site));
}

bool NeedsNoMarker(const gimple* call) {
  cgraph_node* callee = CalleeOf(call);
  return callee != nullptr && (callee->split_part || !MarkIfCountedByCallers(callee).empty());
}

}  // namespace

void PlaceMarkers(function* body, Table& table) {
  std::vector<gimple*> marks;
  std::vector<std::pair<gcall*, std::string_view>> calls;
  std::map<location_t, std::string_view> sites;  // For a pure call that has moved since.
  basic_block block;
  FOR_EACH_BB_FN(block, body) {
    std::string_view pending;
    for (auto at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at)) {
      gimple* statement = gsi_stmt(at);
      if (const auto mark = Mark::In(statement)) {
        marks.push_back(statement);
        if (!mark->text.empty()) sites[gimple_location(statement)] = pending = mark->text;
      } else if (auto* call = dyn_cast<gcall*>(statement);
                 call != nullptr && !NeedsNoMarker(call)) {
        calls.emplace_back(call, IsRealCall(call) ? std::exchange(pending, {}) : "");
      }
    }
  }
  for (auto [call, site] : calls) {
    if (IsRealCall(call) && (gimple_call_flags(call) & (ECF_CONST | ECF_PURE)) != 0) {
      site = sites[gimple_location(call)];
    }
    if (!site.empty()) {
      AddMarker(body, call, site, table);
    } else if (!MarkOf(body->decl).empty() && !gimple_call_must_tail_p(call)) {
      gimple_call_set_tail(call, false);
    }
  }
  for (gimple* mark : marks) Remove(mark);
}

}  // namespace tally::plugins::gcc
