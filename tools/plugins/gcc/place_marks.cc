#include "tools/plugins/common/marks.h"
#include "tools/plugins/gcc/passes.h"
#include "tools/plugins/gcc/statements.h"

namespace tally::plugins::gcc {
namespace {

// As the debug data will have it.
SourceLine PlaceOf(location_t location) {
  static std::unordered_map<std::string, std::string> paths;
  const expanded_location place = expand_location(location);
  if (place.file == nullptr) return {};
  const auto [path, is_new] = paths.try_emplace(place.file);
  if (is_new) {
    const std::string folder = remap_debug_filename(get_src_pwd());
    path->second = WholePath(folder, remap_debug_filename(place.file));
  }
  return {path->second, static_cast<unsigned>(place.line)};
}

// `list` is that of an option -finstrument-functions-exclude-*-list.
bool IsListed(void* list, const char* text) {
  const auto* parts = static_cast<vec<char*>*>(list);
  for (unsigned at = 0; parts != nullptr && text != nullptr && at < parts->length(); ++at) {
    if (strstr(text, (*parts)[at]) != nullptr) return true;
  }
  return false;
}

// The functions to which -finstrument-functions would give hooks.
bool IsInstrumented(tree function) {
  const bool is_intrinsic = DECL_DECLARED_INLINE_P(function) && DECL_EXTERNAL(function) &&
                            DECL_DISREGARD_INLINE_LIMITS(function);
  void* names = flag_instrument_functions_exclude_functions;
  return lookup_attribute("no_instrument_function", DECL_ATTRIBUTES(function)) == nullptr &&
         !is_intrinsic &&
         !IsListed(flag_instrument_functions_exclude_files, DECL_SOURCE_FILE(function)) &&
         !(names != nullptr && IsListed(names, lang_hooks.decl_printable_name(function, 1)));
}

// A coroutine's body is in functions of their own, with the coroutine's symbol in the name of their
// parameter's type: _Z1fP11_Z1fv.Frame.actor, or in GCC 10 the name _Z1fv.actor. Else nothing.
std::optional<std::string_view> CoroutineOf(tree function) {
  const auto is_part = [](std::string_view name) {
    const std::string_view ending = name.substr(std::min(name.rfind('.'), name.size()));
    return ending == ".actor" || ending == ".destroy";
  };
  tree own_name = DECL_NAME(function);
  if (!is_part(SymbolOf(function)) &&
      (own_name == nullptr || !is_part(IDENTIFIER_POINTER(own_name))))
    return std::nullopt;
  tree frame = TREE_TYPE(TREE_TYPE(DECL_ARGUMENTS(function)));
  const std::string_view name = IDENTIFIER_POINTER(TYPE_IDENTIFIER(frame));
  return name.substr(0, name.rfind('.'));
}

// OpenMP's regions get their marks before they are moved out of their function, but what copies a
// task's variables is made apart. Returns the function with that task, or else `function`.
tree SourceOf(tree function) {
  const std::string_view symbol = SymbolOf(function);
  const size_t end = symbol.find("._omp_cpyfn.");
  if (end == symbol.npos) return function;
  cgraph_node* node;
  FOR_EACH_FUNCTION(node) {
    if (DECL_ASSEMBLER_NAME_SET_P(node->decl) && SymbolOf(node->decl) == symbol.substr(0, end)) {
      return node->decl;
    }
  }
  return function;
}

std::vector<gimple*> CallsIn(function* body) {
  std::vector<gimple*> calls;
  basic_block block;
  FOR_EACH_BB_FN(block, body) {
    for (auto at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at)) {
      gimple* call = gsi_stmt(at);
      // Nothing may come before a setjmp in its block.
      if (IsRealCall(call) && (gimple_call_flags(call) & ECF_RETURNS_TWICE) == 0) {
        calls.push_back(call);
      }
    }
  }
  return calls;
}

void MarkAsTransparent(function* body, const std::vector<gimple*>& calls) {
  if (calls.empty()) return;
  tree origin = create_tmp_reg(integer_type_node, "origin");
  gcall* inherit = Mark{Mark::Kind::kInherit}.Build(DECL_SOURCE_LOCATION(body->decl));
  gimple_call_set_lhs(inherit, origin);
  InsertAtStart(body, gimple_seq_alloc_with_stmt(inherit));
  for (gimple* call : calls) {
    const Mark mark = {Mark::Kind::kInheritedCall, {}, origin};
    InsertBefore(call, gimple_seq_alloc_with_stmt(mark.Build(gimple_location(call))));
  }
}

}  // namespace

void PlaceMarks(function* body) {
  tree self = SourceOf(body->decl);
  // Those that come later are the compiler's own, such as a sanitizer's constructor.
  if (symtab->state > CONSTRUCTION || lookup_attribute("naked", DECL_ATTRIBUTES(self)) != nullptr)
    return;
  const std::vector<gimple*> calls = CallsIn(body);
  const std::optional<std::string_view> coroutine = CoroutineOf(self);
  if (!coroutine && !IsInstrumented(self)) return MarkAsTransparent(body, calls);

  const location_t location = DECL_SOURCE_LOCATION(self);
  const FunctionMark own = {coroutine.value_or(SymbolOf(self)), PlaceOf(location)};
  const std::string text = own.Text();
  if (!coroutine && self == body->decl) {
    SetMarkOf(self, text);
    InsertAtStart(body, gimple_seq_alloc_with_stmt(Mark{Mark::Kind::kEnter, text}.Build(location)));
  }
  for (gimple* call : calls) {
    const SourceLine place = PlaceOf(gimple_location(call));
    tree callee = gimple_call_fndecl(call);
    const std::string site = callee != nullptr && IsInnerCall(own.symbol, SymbolOf(callee))
                                 ? std::string(kInnerCall)
                                 : CallMark{text, place.line != 0 ? place : own.start}.Text();
    gcall* mark = Mark{Mark::Kind::kCall, site}.Build(gimple_location(call));
    InsertBefore(call, gimple_seq_alloc_with_stmt(mark));
  }
}

}  // namespace tally::plugins::gcc
