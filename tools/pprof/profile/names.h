// From linker symbols to the names that reports show.
//
// The demangler is libiberty's. __cxa_demangle is the same code without its options: it cannot
// leave out the return type, refuses long names, and cannot be stopped when its output explodes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tools/pprof/profile/profile.h"

namespace tally::pprof {

// Follows the full name of a destructor's variant that also frees the object. That variant calls
// the ordinary one, so merging the two would count every deletion twice.
constexpr std::string_view kDeletingSuffix = " [deleting]";

// Stands between the names of functions that the linker has folded into one.
constexpr std::string_view kBetweenFolded = " | ";

inline bool IsMangled(std::string_view symbol) { return symbol.starts_with("_Z"); }
bool IsDeletingDestructor(std::string_view symbol);

// `symbol` without its version and the suffixes of compiler clones: f.isra.0.cold gives f.
std::string_view WithoutCloneSuffix(std::string_view symbol);

// If a compiler made this function of an OpenMP construct, the symbol of the function that had it.
// That is empty from Clang before version 17.
std::optional<std::string_view> RegionOwner(std::string_view symbol);

// GCC moves a coroutine's body to functions of their own, f(f()::_Z1fv.Frame*).actor and .destroy.
// For those, the symbol of the coroutine, here _Z1fv; else nothing.
std::string_view CoroutineOf(std::string_view symbol);

// The signature without the return type, or `symbol` itself if it cannot be demangled.
std::string Demangle(std::string_view symbol);

// A demangled name without return type, parameters, qualifiers and anonymous namespaces.
std::string ShortName(std::string_view full_name, bool keep_templates = false);

// The names of the function that a linker symbol, or a name that is already demangled, stands for.
// What is not C++ stays as it is.
Function FunctionNamed(std::string_view symbol);

// For an address that nothing names.
Function FunctionAt(uint64_t address);
inline bool IsAddressName(std::string_view name) { return name.starts_with("0x"); }

}  // namespace tally::pprof
