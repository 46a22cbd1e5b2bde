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
    const char* name = StringAttribute(member, DW_AT_name);
    found |= name != nullptr && std::string_view(name).starts_with("operator()");
  });
  return found;
}

std::string OwnName(Dwarf_Die die) {
  if (const char* name = StringAttribute(die, DW_AT_name)) return name;
  if (dwarf_tag(&die) == DW_TAG_namespace) return "(anonymous namespace)";
  return HasCallOperator(die) ? "{lambda}" : "{unnamed type}";
}

std::optional<Dwarf_Die> Predecessor(Dwarf_Die die) {
  const auto origin = Referent(die, DW_AT_abstract_origin);
  return origin ? origin : Referent(die, DW_AT_specification);
}

}  // namespace

std::optional<Dwarf_Die> Referent(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute value;
  Dwarf_Die result;
  if (dwarf_attr(&die, attribute, &value) == nullptr) return {};
  // libdw would follow DWARF 5's form within the same file. GNU's is encoded alike.
  if (value.form == DW_FORM_ref_sup4) value.form = DW_FORM_GNU_ref_alt;
  if (dwarf_formref_die(&value, &result) == nullptr) return {};
  return result;
}

Dwarf_Die Declaration(Dwarf_Die die) {
  for (int i = 0; i < kMaxDepth; ++i) {
    const auto next = Predecessor(die);
    if (!next) break;
    die = *next;
  }
  return die;
}

Dwarf_Attribute* Inherited(Dwarf_Die die, unsigned attribute, Dwarf_Attribute& value) {
  std::optional<Dwarf_Die> at = die;
  for (int i = 0; at && i < kMaxDepth; ++i, at = Predecessor(*at)) {
    if (dwarf_attr(&*at, attribute, &value) != nullptr) return &value;
  }
  return nullptr;
}

const char* StringAttribute(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute value;
  return dwarf_formstring(Inherited(die, attribute, value));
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

std::optional<Dwarf_Die> DieNames::EnclosingFunction(Dwarf_Die function) {
  std::optional<Dwarf_Die> scope = Parent(Declaration(function));
  while (scope && dwarf_tag(&*scope) == DW_TAG_lexical_block) scope = Parent(*scope);
  return scope && dwarf_tag(&*scope) == DW_TAG_subprogram ? scope : std::nullopt;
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
