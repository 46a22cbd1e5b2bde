#include "tools/pprof/profile/names.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/brackets.h"

namespace tally::pprof {
namespace {

// What compilers put after the name of a C function. Other languages have dots in their own names.
bool IsCloneWord(std::string_view word) {
  static constexpr std::string_view kWords[] = {
      "isra", "part", "cold", "constprop", "lto_priv", "localalias", "llvm", "resume", "destroy",
      "cleanup", "actor", "__uniq", "specialized", "__part", "argprom", "argelim", "cfi",
      "simdclone",
      // The targets of target_clones.
      "default", "sse2", "sse3", "ssse3", "sse4", "sse4_1", "sse4_2", "avx", "avx2", "fma", "bmi",
      "bmi2", "popcnt"};
  return std::ranges::find(kWords, word) != std::end(kWords) || word.starts_with("arch_") ||
         word.starts_with("avx512") ||
         (!word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos);
}

void SkipQualifiers(std::string_view& text) {
  while (Consume(text, " const") || Consume(text, " volatile") || Consume(text, " &&") ||
         Consume(text, " &")) {
  }
}

// Whether a demangler could have written `text`. Symbols may hold any character, and ShortName
// would take such a one apart at random.
bool IsDemangled(std::string_view text) {
  if (!Contains(text, "::") && !text.ends_with(')') && !Contains(text, ") [clone ")) return false;
  Consume(text, "non-virtual ");
  for (size_t at = 0; at < text.size();) {
    const std::string_view before = text.substr(0, at), rest = text.substr(at);
    const char c = rest.front();
    if (OperatorLength(text, at) != 0 || rest.starts_with(" [clone ")) return true;
    if (rest.starts_with(kAnonymous)) {
      at += kAnonymous.size();
    } else if (c == '<' || c == '(') {
      if (at == 0 || (before.ends_with(' ') && !before.ends_with("decltype "))) return false;
      at = SkipGroup(text, at);
      if (text[at - 1] != (c == '<' ? '>' : ')')) return false;
    } else if (IsWordCharacter(c) || (c & 0x80) != 0 || Contains(" :~*&{}#[]", {&c, 1})) {
      ++at;
    } else {
      return false;
    }
  }
  return true;
}

std::string NameOf(std::string_view symbol, const std::string& full_name) {
  return full_name != symbol || IsDemangled(symbol) ? ShortName(full_name) : full_name;
}

}  // namespace

bool IsDeletingDestructor(std::string_view symbol) {
  symbol = WithoutCloneSuffix(symbol);
  return IsMangled(symbol) && symbol.ends_with("D0Ev") && Contains(Demangle(symbol), "::~");
}

std::string_view WithoutCloneSuffix(std::string_view symbol) {
  if (const size_t at = symbol.find('@'); at > 0 && !symbol.ends_with("@plt")) {
    symbol = symbol.substr(0, at);
  }
  const size_t first_dot = symbol.find('.');
  if (first_dot == std::string_view::npos) return symbol;
  if (const std::string_view coroutine = CoroutineOf(symbol); !coroutine.empty()) return coroutine;
  if (const auto owner = RegionOwner(symbol); owner && !owner->empty()) {
    return WithoutCloneSuffix(*owner);
  }
  // Any suffix of a whole C++ symbol is a compiler's. A resolver is a function of its own.
  const std::string_view head = symbol.substr(0, first_dot);
  if (IsMangled(head) && !symbol.ends_with(".resolver") && !symbol.ends_with("@plt") &&
      Demangle(head) != head)
    return head;
  for (size_t dot = symbol.rfind('.');
       dot != std::string_view::npos && dot > 0 && IsCloneWord(symbol.substr(dot + 1));
       dot = symbol.rfind('.')) {
    symbol = symbol.substr(0, dot);
  }
  return symbol;
}

std::optional<std::string_view> RegionOwner(std::string_view symbol) {
  for (size_t dot = 0; (dot = symbol.find('.', dot)) != std::string_view::npos; ++dot) {
    for (const std::string_view mark : {"._omp_fn.", "._omp_cpyfn.", "._loopfn.", ".omp_outlined",
                                        ".omp_task_", ".omp.reduction.", ".omp.copyprivate."}) {
      if (symbol.substr(dot).starts_with(mark)) return symbol.substr(0, dot);
    }
  }
  return std::nullopt;
}

std::string_view CoroutineOf(std::string_view symbol) {
  const size_t dot = IsMangled(symbol) ? symbol.find('.') : std::string_view::npos;
  // A lambda in the body also has the frame in its symbol.
  if (dot == std::string_view::npos ||
      !(Contains(symbol, ".actor") || Contains(symbol, ".destroy")))
    return {};
  constexpr std::string_view kFrame = ".Frame";
  size_t end = symbol.rfind(kFrame);
  if (end == std::string_view::npos) end = symbol.rfind(".frame");  // GCC 10's spellings.
  if (end == std::string_view::npos) return Demangle(symbol) != symbol ? symbol.substr(0, dot) : "";
  for (size_t at = symbol.find("_Z", 1); at < end; at = symbol.find("_Z", at + 1)) {
    const std::string length = std::to_string(end + kFrame.size() - at);
    if (symbol.substr(0, at).ends_with(length)) return symbol.substr(at, end - at);
  }
  return {};
}

std::string ShortName(std::string_view full_name, bool keep_templates) {
  std::string name;
  bool in_operator = false;  // Where a space belongs to the name: operator unsigned int.
  bool after_parameters = false;
  for (size_t at = 0; at < full_name.size();) {
    std::string_view rest = full_name.substr(at);
    if (const size_t length = OperatorLength(full_name, at)) {
      name += rest.substr(0, length);
      rest.remove_prefix(length);
      if (rest.starts_with(" <")) rest.remove_prefix(1);
      in_operator = true;
    } else if (Consume(rest, kAnonymous)) {
    } else if (rest.starts_with("[abi:") || rest.starts_with(" [")) {
      TakeUntil(rest, ']');
    } else if (rest.front() == '<' || rest.front() == '(') {
      const std::string_view group = rest.substr(0, SkipGroup(full_name, at) - at);
      rest.remove_prefix(group.size());
      if (group.front() == '(') {
        SkipQualifiers(rest);
        after_parameters = !name.ends_with("decltype ");
      } else if (keep_templates) {
        name += group;
      }
    } else if (rest.front() == ' ' && !in_operator && !after_parameters &&
               !Contains(full_name, " to ") && !Contains(full_name, " for ") &&
               !name.ends_with("{unnamed")) {
      name.clear();  // That was the return type.
      rest.remove_prefix(1);
    } else {
      name += rest.front();
      rest.remove_prefix(1);
    }
    at = full_name.size() - rest.size();
  }
  return name.empty() ? std::string(full_name) : name;
}

Function FunctionNamed(std::string_view symbol) {
  Function function;
  if (symbol.ends_with("@plt") && symbol.size() > 4) {
    symbol.remove_suffix(4);
    const std::string target = Demangle(symbol);
    function.name = NameOf(symbol, target) + "@plt";
    function.full_name = target + "@plt";
    return function;
  }
  symbol = WithoutCloneSuffix(symbol);
  function.system_name = symbol;
  // glibc's alias for its own calls, which is all that debug data has of some assembly functions.
  constexpr std::string_view kInternal = "__GI_";
  if (symbol.starts_with(kInternal) && symbol != kInternal) symbol.remove_prefix(kInternal.size());
  function.full_name = Demangle(symbol);
  function.name = NameOf(symbol, function.full_name);
  if (IsDeletingDestructor(symbol)) function.full_name += kDeletingSuffix;
  return function;
}

Function FunctionAt(uint64_t address) {
  Function function;
  function.name = function.full_name = fmt::format("0x{:016x}", address);
  return function;
}

}  // namespace tally::pprof
