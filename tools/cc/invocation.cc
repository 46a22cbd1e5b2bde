#include "tools/cc/invocation.h"

#include <algorithm>

#include "tools/pprof/base/strings.h"

#define HAVE_DECL_BASENAME 1  // Or libiberty declares it, differently from glibc.
#if __has_include(<libiberty/libiberty.h>)
#include <libiberty/libiberty.h>
#else
#include <libiberty.h>
#endif

#include "tools/pprof/base/process.h"

namespace tally::cc {
namespace {

using pprof::Contains;

bool IsAmong(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool TakesNextWord(std::string_view option) {
  return IsAmong(option, {"-o",
                          "-x",
                          "-I",
                          "-L",
                          "-D",
                          "-U",
                          "-l",
                          "-B",
                          "-T",
                          "-u",
                          "-z",
                          "-e",
                          "-MF",
                          "-MT",
                          "-MQ",
                          "-MJ",
                          "-include",
                          "-include-pch",
                          "-imacros",
                          "-isystem",
                          "-iquote",
                          "-idirafter",
                          "-isysroot",
                          "-iprefix",
                          "--sysroot",
                          "--param",
                          "-Xlinker",
                          "-Xassembler",
                          "-Xpreprocessor",
                          "-Xclang",
                          "-mllvm",
                          "-target",
                          "-dumpdir",
                          "-dumpbase",
                          "-dumpbase-ext",
                          "-specs"});
}

bool IsSource(std::string_view file, std::string_view language) {
  if (language != "none") return language.starts_with("c") && !language.starts_with("cuda");
  return IsAmong(file.substr(std::min(file.rfind('.'), file.size())),
                 {".c", ".i", ".cc", ".cp", ".cxx", ".cpp", ".CPP", ".c++", ".C", ".ii", ".cppm"});
}

bool IsHeader(std::string_view file, std::string_view language) {
  if (language != "none") return language.ends_with("-header");
  return IsAmong(file.substr(std::min(file.rfind('.'), file.size())),
                 {".h", ".hh", ".H", ".hp", ".hxx", ".hpp", ".HPP", ".h++", ".tcc"});
}

bool IsOfProbe(std::string_view path) {
  return pprof::BaseName(path).starts_with("conftest.") || Contains(path, "CMakeFiles/cmTC_") ||
         Contains(path, "/meson-private/");
}

// By the compilers' own code for it.
std::vector<std::string> WithResponseFiles(std::span<const std::string> arguments) {
  std::vector<std::string> words = {"tallyprof-cc"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers = pprof::ArgumentVector(words);
  int count = static_cast<int>(words.size());
  char** expanded = pointers.data();
  expandargv(&count, &expanded);
  return {expanded + 1, expanded + count};
}

}  // namespace

Invocation::Invocation(std::span<const std::string> arguments) {
  const std::vector<std::string> words = WithResponseFiles(arguments);
  std::string_view language = "none";
  bool makes_code = true, stops_before_link = false, has_link_input = false;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string_view word = words[at];
    const std::string_view value =
        TakesNextWord(word) && at + 1 < words.size() ? std::string_view(words[++at]) : "";
    if (word == "-" || !word.starts_with('-')) {
      const bool is_source = IsSource(word, language) || IsHeader(word, language);
      reads_source |= is_source;
      is_preprocessed &= !is_source || language.ends_with("cpp-output") ||
                         (language == "none" && (word.ends_with(".i") || word.ends_with(".ii")));
      has_link_input |= !IsHeader(word, language);
      names_library |= word.ends_with(".a");
      is_probe |= IsOfProbe(word);
    } else if (word == "-o") {
      is_probe |= IsOfProbe(value);
    } else if (word.starts_with("-x")) {
      language = word == "-x" ? value : word.substr(2);
    } else if (word.starts_with("-l") || word.starts_with("-Wl,") || word == "-Xlinker") {
      has_link_input |= word.starts_with("-l") || Contains(word, ".a") || value.ends_with(".a");
      names_library |= word.starts_with("-l");
    } else if (IsAmong(word, {"-m16", "-m32", "-mx32", "-m64", "-target"}) ||
               word.starts_with("--target=") || word.starts_with("-mabi=")) {
      target_options.emplace_back(word);
      if (!value.empty()) target_options.emplace_back(value);
    }
    makes_code &= !IsAmong(word, {"-E", "-M", "-MM", "-fsyntax-only", "--analyze"});
    stops_before_link |= IsAmong(word, {"-c", "-S", "--precompile"});
    links_in_part |= word == "-r" || word == "-Wl,-r";
    is_static |= IsAmong(word, {"-static", "--static", "-static-pie"});
    has_old_passes |=
        IsAmong(word, {"-flegacy-pass-manager", "-fno-experimental-new-pass-manager"});
    has_hooks |= IsAmong(word, {"-finstrument-functions", "-finstrument-functions-after-inlining"});
    chooses_debug_data |= IsAmong(word, {"-g", "-g0", "-g1", "-g2", "-g3", "-gline-tables-only"}) ||
                          word.starts_with("-ggdb");
  }
  compiles = reads_source && makes_code;
  links = has_link_input && makes_code && !stops_before_link;
}

}  // namespace tally::cc
