#include "lib/profiler/rivals.h"

#include <link.h>

#include <csignal>
#include <string_view>

#include "lib/base/checkers.h"
#include "lib/base/loader.h"

// In the start-up code of -pg. A program need not export it, and our shared libraries have one too.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __gmon_start__();

namespace tally {
namespace {

using namespace std::string_view_literals;

std::string_view ProgramSymbolNames() {
  const link_map* program = _r_debug.r_map;
  if (program == nullptr || program->l_ld == nullptr) return {};
  uintptr_t start = 0;
  size_t size = 0;
  for (const ElfW(Dyn)* entry = program->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) start = entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
  }
  if (start < program->l_addr) start += program->l_addr;  // The loader could not write there.
  return {reinterpret_cast<const char*>(start), size};
}

// The linker lets a name share the end of a longer one, so only the end can be matched.
bool UsesLibcProfiler() {
  const LoadedObject starter = FindLoadedObject(reinterpret_cast<uintptr_t>(__gmon_start__));
  if (starter && starter.is_program()) return true;
  const std::string_view names = ProgramSymbolNames();
  for (const std::string_view name : {"monstartup\0"sv, "profil\0"sv}) {
    if (names.find(name) != std::string_view::npos) return true;
  }
  return false;
}

}  // namespace

// ThreadSanitizer puts off the program's handlers until they are safe to run, and a sample cannot
// wait. Debuggers pass SIGVTALRM on in silence, as they do SIGPROF.
int DefaultSamplingSignal() {
  return UsesLibcProfiler() || HasThreadSanitizer() ? SIGVTALRM : SIGPROF;
}

}  // namespace tally
