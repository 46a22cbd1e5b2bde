#include "tools/pprof/symbols/die_names.h"

#include <dwarf.h>

#include <algorithm>
#include <string_view>

#include "tools/pprof/profile/names.h"

namespace tally::pprof {
namespace {

constexpr int kMaxDepth = 16;  // Damaged data may refer in circles.

bool HasCallOperator(Dwarf_Die type) {
  bool found = false;
  ForEachChild(type, [&](Dwarf_Die member) {
    const char* name = dwarf_diename(&member);
    found |= name != nullptr && std::string_view(name).starts_with("operator()");
  });
  return found;
}

std::string OwnName(Dwarf_Die die) {
  if (const char* name = dwarf_diename(&die)) return name;
  if (dwarf_tag(&die) == DW_TAG_namespace) return "(anonymous namespace)";
  return HasCallOperator(die) ? "{lambda}" : "{unnamed type}";
}

}  // namespace

std::optional<Dwarf_Die> Referent(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute value;
  Dwarf_Die result;
  if (dwarf_formref_die(dwarf_attr(&die, attribute, &value), &result) == nullptr) return {};
  return result;
}

Dwarf_Die Declaration(Dwarf_Die die) {
  for (int i = 0; i < kMaxDepth; ++i) {
    auto next = Referent(die, DW_AT_abstract_origin);
    if (!next) next = Referent(die, DW_AT_specification);
    if (!next) break;
    die = *next;
  }
  return die;
}

const char* StringAttribute(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute value;
  return dwarf_formstring(dwarf_attr_integrate(&die, attribute, &value));
}

const char* LinkageName(Dwarf_Die die) {
  const char* name = StringAttribute(die, DW_AT_linkage_name);
  return name != nullptr ? name : StringAttribute(die, DW_AT_MIPS_linkage_name);
}

std::string DieNames::Signature(Dwarf_Die function, int depth) {
  function = Declaration(function);
  std::string parameters;
  const auto add = [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag != DW_TAG_formal_parameter && tag != DW_TAG_unspecified_parameters) return;
    if (dwarf_hasattr(&child, DW_AT_artificial) != 0) return;
    if (!parameters.empty()) parameters += ", ";
    parameters +=
        tag == DW_TAG_formal_parameter ? TypeName(Referent(child, DW_AT_type), depth + 1) : "...";
  };
  // An enclosing function's parameters could name its own local types, without end.
  if (depth == 0) {
    ForEachChild(function, [&](Dwarf_Die child) {
      if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack) ForEachChild(child, add);
      add(child);
    });
  }
  return Qualified(function, depth) + "(" + parameters + ")";
}

std::string DieNames::Qualified(Dwarf_Die die, int depth) {
  std::string name = OwnName(die);
  for (auto scope = Parent(die); scope && depth < kMaxDepth; scope = Parent(*scope)) {
    switch (dwarf_tag(&*scope)) {
      case DW_TAG_subprogram:
        if (const char* linkage_name = LinkageName(*scope)) {
          return Demangle(linkage_name) + "::" + name;
        }
        return Signature(*scope, depth + 1) + "::" + name;
      case DW_TAG_namespace:
      case DW_TAG_class_type:
      case DW_TAG_structure_type:
      case DW_TAG_union_type:
        return Qualified(Declaration(*scope), depth + 1) + "::" + name;
      default:
        break;
    }
  }
  return name;
}

std::string DieNames::TypeName(std::optional<Dwarf_Die> type, int depth) {
  if (!type) return "void";
  if (depth > kMaxDepth) return "?";
  const auto target = [&] { return TypeName(Referent(*type, DW_AT_type), depth + 1); };
  switch (dwarf_tag(&*type)) {
    case DW_TAG_pointer_type:
      return target() + "*";
    case DW_TAG_reference_type:
      return target() + "&";
    case DW_TAG_rvalue_reference_type:
      return target() + "&&";
    case DW_TAG_const_type:
      return target() + " const";
    case DW_TAG_volatile_type:
      return target() + " volatile";
    case DW_TAG_restrict_type:
      return target();
    case DW_TAG_array_type:
      return target() + "[]";
    case DW_TAG_subroutine_type:
      return target() + "(...)";
    case DW_TAG_ptr_to_member_type:
      return target() + " ::*";
    case DW_TAG_base_type:
      return OwnName(*type);
    default:
      return Qualified(*type, depth + 1);
  }
}

std::optional<Dwarf_Die> DieNames::Parent(Dwarf_Die die) {
  Dwarf_Die scope;
  if (dwarf_diecu(&die, &scope, nullptr, nullptr) == nullptr || scope.addr == die.addr) return {};
  for (;;) {
    const auto [entry, is_new] = children_.try_emplace(scope.addr);
    std::vector<Dwarf_Die>& children = entry->second;
    if (is_new) ForEachChild(scope, [&](Dwarf_Die child) { children.push_back(child); });
    const auto after =
        std::upper_bound(children.begin(), children.end(), die.addr,
                         [](const void* at, const Dwarf_Die& child) { return at < child.addr; });
    if (after == children.begin()) return {};
    if (after[-1].addr == die.addr) return scope;
    scope = after[-1];
  }
}

}  // namespace tally::pprof
