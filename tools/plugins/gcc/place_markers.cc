#include "tools/plugins/common/marks.h"
#include "tools/plugins/gcc/passes.h"
#include "tools/plugins/gcc/statements.h"

namespace tally::plugins::gcc {
namespace {

bool IsOfSystem(tree function) {
  return fndecl_built_in_p(function) || DECL_IN_SYSTEM_HEADER(function) ||
         SymbolOf(function).substr(0, 2) == "__";
}

// A tail call hides its caller from any callback of code that is not instrumented. So it stays only
// where a program may rely on it: if it is demanded, leads to a known function, or could recur.
bool KeepsTail(function* body, gcall* call) {
  if (gimple_call_must_tail_p(call)) return true;
  const cgraph_node* callee = CalleeOf(call);
  if (callee != nullptr && !MarkOf(callee->decl).empty()) return true;
  if (callee != nullptr && (callee->definition || IsOfSystem(callee->decl))) return false;
  tree own = TREE_TYPE(body->decl), called = gimple_call_fntype(call);
  return types_compatible_p(TREE_TYPE(own), TREE_TYPE(called)) &&
         gimple_call_num_args(call) == static_cast<unsigned>(list_length(DECL_ARGUMENTS(body->decl)));
}

void AddNote(gimple_seq& code, gcall* call, std::string_view site, Table& table) {
  std::vector<tree> inputs = {AddReturnAddress(code)};
  uint32_t index = 0;
  if (const cgraph_node* callee = CalleeOf(call)) {
    const std::string_view mark = MarkOf(callee->decl);
    index = table.AddSite(site, abi::SiteKind::kDirectTail,
                          mark.empty() ? SymbolOf(callee->decl) : FunctionMark::From(mark).symbol);
  } else {
    tree target = gimple_call_fn(call);
    inputs.push_back(TREE_CODE(target) == OBJ_TYPE_REF ? OBJ_TYPE_REF_EXPR(target) : target);
    index = table.AddSite(site, abi::SiteKind::kIndirectTail);
  }
  const Assembly note = NoteCode(kCpu, index, static_cast<int>(inputs.size()));
  AddAssembly(code, note, inputs, gimple_location(call));
}

void AddMarker(function* body, gcall* call, std::string_view site, Table& table) {
  const bool is_known = site != kTransparentCall && site != kUnknownCall;
  gimple_seq code = nullptr;
  if (is_known && gimple_call_tail_p(call) && KeepsTail(body, call)) {
    AddNote(code, call, site, table);
  } else {
    if (site != kTransparentCall && !gimple_call_must_tail_p(call)) gimple_call_set_tail(call, false);
    AddAssembly(code, MarkerCode(kCpu, table.AddSite(site)), {}, gimple_location(call));
  }
  InsertBefore(call, code);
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
      } else if (auto* call = dyn_cast<gcall*>(statement); call != nullptr && !NeedsNoMarker(call)) {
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
