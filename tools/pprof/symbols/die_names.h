// Spells C++ names from DWARF, for the functions to which GCC gives no linkage name: statics,
// lambdas, members of anonymous namespaces, and templates that are instantiated with those.
#pragma once

#include <elfutils/libdw.h>

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace tally::pprof {

// The entry that the attribute refers to.
std::optional<Dwarf_Die> Referent(Dwarf_Die die, unsigned attribute);

// The declaration that a definition, clone or inlined copy goes back to.
Dwarf_Die Declaration(Dwarf_Die die);

// These look through to the declaration. Null if there is no such attribute.
Dwarf_Attribute* Inherited(Dwarf_Die die, unsigned attribute, Dwarf_Attribute& value);
const char* StringAttribute(Dwarf_Die die, unsigned attribute);
const char* LinkageName(Dwarf_Die die);

// False if they are damaged.
template <typename Visit>
bool ForEachChild(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  int end = dwarf_child(&parent, &child);
  for (; end == 0; end = dwarf_siblingof(&child, &child)) visit(child);
  return end > 0;
}

class DieNames {
 public:
  // Such as ns::(anonymous namespace)::f<int>(char const*).
  std::string Signature(Dwarf_Die function, int depth = 0);

  // The function that this one is defined in.
  std::optional<Dwarf_Die> EnclosingFunction(Dwarf_Die function);

 private:
  std::string Qualified(Dwarf_Die die, int depth);
  std::string TypeName(std::optional<Dwarf_Die> type, int depth);
  std::optional<Dwarf_Die> Parent(Dwarf_Die die);

  // DWARF has no links upwards. A parent is found from the root, by the positions of children.
  std::unordered_map<const void*, std::vector<Dwarf_Die>> children_;
};

}  // namespace tally::pprof
