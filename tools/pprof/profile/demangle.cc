// Demangle, by libiberty.
#include <csetjmp>
#include <cstdlib>
#include <memory>
#include <unordered_set>
#include <vector>

#define HAVE_DECL_BASENAME 1  // Or libiberty declares it, differently from glibc.
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/names.h"

namespace tally::pprof {
namespace {

// The demangler keeps its work on the stack, and its output can be exponential in its input.
constexpr size_t kMaxMangledBytes = 16 << 10;
constexpr size_t kMaxDemangledBytes = 256 << 10;

constexpr int kOptions = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT;

// A template argument that no compiler writes, and that takes no place among the substitutions.
constexpr std::string_view kMarkValue = "7106110";

struct Output {
  static void Append(const char* part, size_t size, void* opaque) {
    auto& out = *static_cast<Output*>(opaque);
    if (out.text.append(part, size).size() > kMaxDemangledBytes) std::longjmp(out.too_long, 1);
  }

  std::string text;
  std::jmp_buf too_long;
};

// These two allocate nothing, so they can be left by a jump.
bool Print(const char* symbol, Output& output) {
  if (setjmp(output.too_long) != 0) return false;
  return cplus_demangle_v3_callback(symbol, kOptions, Output::Append, &output) != 0;
}
bool Print(demangle_component* tree, Output& output) {
  if (setjmp(output.too_long) != 0) return false;
  return cplus_demangle_print_callback(kOptions, tree, Output::Append, &output) != 0;
}

bool HasTwoChildren(const demangle_component& node) {
  switch (node.type) {
    case DEMANGLE_COMPONENT_QUAL_NAME:
    case DEMANGLE_COMPONENT_LOCAL_NAME:
    case DEMANGLE_COMPONENT_TYPED_NAME:
    case DEMANGLE_COMPONENT_TAGGED_NAME:
    case DEMANGLE_COMPONENT_TEMPLATE:
    case DEMANGLE_COMPONENT_TEMPLATE_ARGLIST:
    case DEMANGLE_COMPONENT_FUNCTION_TYPE:
    case DEMANGLE_COMPONENT_ARGLIST:
    case DEMANGLE_COMPONENT_POINTER:
    case DEMANGLE_COMPONENT_REFERENCE:
    case DEMANGLE_COMPONENT_RVALUE_REFERENCE:
    case DEMANGLE_COMPONENT_CONST:
    case DEMANGLE_COMPONENT_CONST_THIS:
    case DEMANGLE_COMPONENT_REFERENCE_THIS:
    case DEMANGLE_COMPONENT_RVALUE_REFERENCE_THIS:
    case DEMANGLE_COMPONENT_CLONE:
      return true;
    default:
      return false;
  }
}

bool BeginsWithMark(const demangle_component& list) {
  const demangle_component* first = list.u.s_binary.left;
  if (list.type != DEMANGLE_COMPONENT_TEMPLATE_ARGLIST || first == nullptr ||
      first->type != DEMANGLE_COMPONENT_LITERAL) {
    return false;
  }
  const auto& value = first->u.s_binary.right->u.s_name;
  return std::string_view(value.s, value.len) == kMarkValue;
}

// Takes each mark out of its list, with the argument after it.
void DropMarked(demangle_component* tree) {
  std::unordered_set<demangle_component*> seen;
  for (std::vector pending = {tree}; !pending.empty();) {
    demangle_component* node = pending.back();
    pending.pop_back();
    if (node == nullptr || !HasTwoChildren(*node) || !seen.insert(node).second) continue;
    auto& children = node->u.s_binary;
    if (BeginsWithMark(*node) && children.right != nullptr &&
        children.right->u.s_binary.right != nullptr) {
      children = children.right->u.s_binary.right->u.s_binary;
    }
    pending.insert(pending.end(), {children.left, children.right});
  }
}

// From version 18, Clang writes `Tn` and its type before an argument whose type depends on others,
// as with enable_if. libiberty does not know that, but can read the type as one more argument.
bool PrintWithoutParameterTypes(std::string_view symbol, Output& output) {
  std::string marked;
  while (!symbol.empty()) {
    if (Consume(symbol, "TpTn") || Consume(symbol, "Tn")) {
      marked.append("Li").append(kMarkValue) += 'E';
    } else {
      marked += symbol.front();
      symbol.remove_prefix(1);
    }
  }
  void* memory = nullptr;
  demangle_component* tree = cplus_demangle_v3_components(marked.c_str(), kOptions, &memory);
  const std::unique_ptr<void, decltype(&std::free)> owner(tree != nullptr ? memory : nullptr,
                                                          std::free);
  if (tree == nullptr) return false;
  DropMarked(tree);
  output.text.clear();
  return Print(tree, output) && !Contains(output.text, kMarkValue);
}

}  // namespace

std::string Demangle(std::string_view symbol) {
  std::string mangled(symbol);
  if (!IsMangled(symbol) || symbol.size() > kMaxMangledBytes) return mangled;
  Output output;
  const bool is_known = Print(mangled.c_str(), output) ||
                        (Contains(symbol, "Tn") && PrintWithoutParameterTypes(symbol, output));
  return is_known ? std::move(output.text) : std::move(mangled);
}

}  // namespace tally::pprof
