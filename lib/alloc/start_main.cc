// The shared libraries' __libc_start_main: see lib/base/start_main.h.
#include "lib/base/start_main.h"

#include "lib/base/api.h"
#include "lib/base/environment.h"
#include "lib/base/file.h"
#include "lib/base/program_section.h"

extern "C" void __cyg_profile_func_exit(void*, void*);

namespace tally {
namespace {

bool IsLinkedByGnuLd() {
  if (FindProgramSection(".note.gnu.gold-version")) return false;
  const auto section = FindProgramSection(".comment");
  if (!section) return true;
  char text[1024];
  const size_t size =
      InputFile("/proc/thread-self/exe")
          .ReadAt(section->sh_offset, text, std::min(section->sh_size, sizeof text));
  const std::string_view comment(text, size);
  return comment.find("LLD") == comment.npos && comment.find("mold") == comment.npos;
}

// Other linkers drop a -lprofiler that follows us, and leave no trace of it. Out of line, since
// with its buffer in the caller's frame Clang makes no tail call, and the caller is in every stack.
[[gnu::noinline]] void LoadDroppedProfiler() {
  if (GetVariable("CPUPROFILE") == nullptr || IsLinkedByGnuLd()) return;
  const KeepErrno keep_errno;
  if (dlsym(RTLD_DEFAULT, "ProfilerStart") == nullptr) dlopen("$ORIGIN/libprofiler.so.0", RTLD_NOW);
  dlerror();
}

}  // namespace
}  // namespace tally

extern "C" TALLY_API int tallyprof_start_main_with_allocator(void* a, void* b, void* c, void* d,
                                                             void* e, void* f, void* g) {
  tally::ReferTo(__cyg_profile_func_exit);
  tally::LoadDroppedProfiler();
  return tally::next_start_main.get()(a, b, c, d, e, f, g);
}
