#include "tools/plugins/gcc/statements.h"

namespace tally::plugins::gcc {
namespace {

// The space keeps it out of users' reach.
constexpr char kAttribute[] = "tallyprof function";

tree StringOf(std::string_view text) {
  return build_string(static_cast<int>(text.size() + 1), std::string(text).c_str());
}

tree volatile_byte = nullptr;

// No code is left that reads it. Were it not defined here, sanitizers would check each read.
tree VolatileByte() {
  if (volatile_byte != nullptr) return volatile_byte;
  tree type = build_array_type_nelts(build_qualified_type(char_type_node, TYPE_QUAL_VOLATILE), 1);
  tree name = get_identifier(in_lto_p ? "tallyprof_late_mark" : "tallyprof_mark");
  volatile_byte = build_decl(BUILTINS_LOCATION, VAR_DECL, name, type);
  SET_DECL_ASSEMBLER_NAME(volatile_byte, name);
  TREE_STATIC(volatile_byte) = TREE_USED(volatile_byte) = DECL_PRESERVE_P(volatile_byte) = 1;
  DECL_ARTIFICIAL(volatile_byte) = DECL_IGNORED_P(volatile_byte) = 1;
  TREE_THIS_VOLATILE(volatile_byte) = TREE_SIDE_EFFECTS(volatile_byte) = 1;
  varpool_node::finalize_decl(volatile_byte);
  return volatile_byte;
}

tree Operand(const char* constraint, tree value) {
  return build_tree_list(build_tree_list(nullptr, StringOf(constraint)), value);
}

std::string InGccSyntax(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size(); ++at) {
    const char next = at + 1 < text.size() ? text[at + 1] : '\0';
    if (text[at] == '@' && (next == 'U' || next == 'S')) {
      out += text[++at] == 'U' ? kUnitLabel : kSitesLabel;
    } else if (text[at] == '@' && ISDIGIT(next)) {
      out += '%';
    } else {
      out.append(text[at] == '%' ? 2 : 1, text[at]);
    }
  }
  return out;
}

// Whatever -masm says, the text has AT&T's syntax and its registers are written so.
std::string InAnyDialect(const std::string& text) {
  if (kCpu != Cpu::kX86_64) return text;
  return "{|.att_syntax noprefix\n\t}" + text + "{|\n\t.intel_syntax noprefix}";
}

}  // namespace

const ggc_root_tab kRoots[] = {
    {&volatile_byte, 1, sizeof(tree), gt_ggc_mx_tree_node, gt_pch_nx_tree_node}, LAST_GGC_ROOT_TAB};

std::optional<Mark> Mark::In(const gimple* statement) {
  if (!gimple_call_internal_p(statement, IFN_NOP) || gimple_call_num_args(statement) < 2) return {};
  tree string = gimple_call_arg(statement, 0);
  while (TREE_CODE(string) != STRING_CST) string = TREE_OPERAND(string, 0);
  const std::string_view text(TREE_STRING_POINTER(string), TREE_STRING_LENGTH(string) - 1);
  return Mark{static_cast<Kind>(text[0]), text.substr(1),
              gimple_call_num_args(statement) > 2 ? gimple_call_arg(statement, 2) : nullptr};
}

gcall* Mark::Build(location_t location) const {
  const std::string whole = static_cast<char>(kind) + std::string(text);
  tree read = VolatileByte();
  tree string = build_string_literal(static_cast<int>(whole.size() + 1), whole.c_str());
  gcall* call = value != nullptr ? gimple_build_call_internal(IFN_NOP, 3, string, read, value)
                                 : gimple_build_call_internal(IFN_NOP, 2, string, read);
  gimple_call_set_nothrow(call, true);
  gimple_set_has_volatile_ops(call, true);
  gimple_set_location(call, location);
  return call;
}

bool IsRealCall(const gimple* statement) {
  if (!is_gimple_call(statement) || gimple_call_internal_p(statement)) return false;
  tree callee = gimple_call_fndecl(statement);
  if (callee == nullptr) return true;
  if (!fndecl_built_in_p(callee)) return SymbolOf(callee).substr(0, 7) != "__gcov_";
  if (!fndecl_built_in_p(callee, BUILT_IN_NORMAL) || is_inexpensive_builtin(callee) ||
      (gimple_call_flags(statement) & (ECF_CONST | ECF_PURE)) != 0 ||
      !DECL_ASSEMBLER_NAME_SET_P(callee)) {
    return false;
  }
  for (const std::string_view start : {"__builtin_", "__atomic_", "__sync_", "mem", "__mem",
                                       "__asan_", "__tsan_", "__ubsan_", "__sanitizer_"}) {
    if (SymbolOf(callee).substr(0, start.size()) == start) return false;
  }
  return true;
}

std::string_view SymbolOf(tree declaration) {
  const char* name = IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(declaration));
  return name + (name[0] == '*');
}

std::string_view MarkOf(tree function) {
  tree attribute = lookup_attribute(kAttribute, DECL_ATTRIBUTES(function));
  return attribute != nullptr ? TREE_STRING_POINTER(TREE_VALUE(TREE_VALUE(attribute))) : "";
}

void SetMarkOf(tree function, std::string_view text) {
  DECL_ATTRIBUTES(function) =
      tree_cons(get_identifier(kAttribute), build_tree_list(nullptr, StringOf(text)),
                DECL_ATTRIBUTES(function));
}

void InsertBefore(gimple* statement, gimple_seq code) {
  gimple_stmt_iterator at = gsi_for_stmt(statement);
  gsi_insert_seq_before(&at, code, GSI_SAME_STMT);
}

void InsertAtStart(function* body, gimple_seq code) {
  gsi_insert_seq_on_edge_immediate(single_succ_edge(ENTRY_BLOCK_PTR_FOR_FN(body)), code);
}

void Remove(gimple* statement) {
  gimple_stmt_iterator at = gsi_for_stmt(statement);
  tree result = gimple_get_lhs(statement);
  if (result == nullptr) return static_cast<void>(gsi_remove(&at, true));
  gsi_replace(&at, gimple_build_assign(result, build_zero_cst(TREE_TYPE(result))), false);
}

gasm* AddAssembly(gimple_seq& code, const Assembly& assembly, const std::vector<tree>& inputs,
                  location_t location) {
  vec<tree, va_gc>*outputs = nullptr, *operands = nullptr, *clobbers = nullptr;
  for (int count = 0; count < assembly.temporaries; ++count) {
    vec_safe_push(outputs, Operand("=&r", make_ssa_name(uint64_type_node)));
  }
  for (tree input : inputs) {
    vec_safe_push(operands, Operand(assembly.input_constraint, input));
  }
  for (const std::string& name : assembly.changed_registers) {
    vec_safe_push(clobbers, build_tree_list(nullptr, StringOf(name)));
  }
  vec_safe_push(clobbers, build_tree_list(nullptr, StringOf("cc")));
  const std::string text = InAnyDialect(InGccSyntax(assembly.text));
  gasm* statement = gimple_build_asm_vec(text.c_str(), operands, outputs, clobbers, nullptr);
  for (unsigned at = 0; at < gimple_asm_noutputs(statement); ++at) {
    SSA_NAME_DEF_STMT(TREE_VALUE(gimple_asm_output_op(statement, at))) = statement;
  }
  gimple_asm_set_volatile(statement, true);
  gimple_asm_set_inline(statement, true);
  gimple_set_location(statement, location);
  gimple_seq_add_stmt(&code, statement);
  return statement;
}

tree AddReturnAddress(gimple_seq& code) {
  gcall* call = gimple_build_call(builtin_decl_explicit(BUILT_IN_RETURN_ADDRESS), 1,
                                  build_zero_cst(unsigned_type_node));
  gimple_call_set_lhs(call, make_ssa_name(ptr_type_node));
  gimple_seq_add_stmt(&code, call);
  return gimple_call_lhs(call);
}

}  // namespace tally::plugins::gcc
