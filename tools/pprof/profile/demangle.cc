// Demangle, by libiberty.
#include <re2/re2.h>

#include <csetjmp>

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

struct Output {
  static void Append(const char* part, size_t size, void* opaque) {
    auto& out = *static_cast<Output*>(opaque);
    if (out.text.append(part, size).size() > kMaxDemangledBytes) std::longjmp(out.too_long, 1);
  }

  std::string text;
  std::jmp_buf too_long;
};

// The demangler allocates nothing in this form, so it can be left by a jump.
bool Print(const char* symbol, Output& output) {
  if (setjmp(output.too_long) != 0) return false;
  constexpr int kOptions = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT;
  return cplus_demangle_v3_callback(symbol, kOptions, Output::Append, &output) != 0;
}

// From version 18, Clang writes `Tn` and a type before a value whose type depends on the other
// template arguments, as with enable_if. libiberty does not know that. Later substitutions count
// the type's parts, so it stays, inside a sizeof... that prints as 1 behind a mark.
bool PrintWithoutParameterTypes(std::string symbol, Output& output) {
  static const RE2 typed_value(R"(Tn(Da|T\d*_|.*?4typeE)(L[^E]*E))", RE2::Latin1);
  static const RE2 built_in_type("(?:Tp)?Tn[a-z]([JL])", RE2::Latin1);
  static const RE2 marked("7106110, 1, ", RE2::Latin1);
  RE2::GlobalReplace(&symbol, built_in_type, R"(\1)");
  RE2::GlobalReplace(&symbol, typed_value, R"(JLi7106110EXsP\1EE\2E)");
  output.text.clear();
  if (!Print(symbol.c_str(), output)) return false;
  RE2::GlobalReplace(&output.text, marked, "");
  return true;
}

}  // namespace

std::string Demangle(std::string_view symbol) {
  std::string mangled(symbol);
  if (!IsMangled(symbol) || symbol.size() > kMaxMangledBytes) return mangled;
  Output output;
  const bool is_known = Print(mangled.c_str(), output) ||
                        (Contains(symbol, "Tn") && PrintWithoutParameterTypes(mangled, output));
  return is_known ? std::move(output.text) : std::move(mangled);
}

}  // namespace tally::pprof
