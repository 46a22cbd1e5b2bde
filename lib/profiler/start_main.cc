// What only the shared libraries use, under the names that shared.lds.in gives.
#include "lib/base/start_main.h"

#include "lib/base/api.h"
#include "lib/base/fork.h"
#include "lib/profiler/lifecycle.h"

extern "C" int __libc_mallopt(int, int);

extern "C" TALLY_API int tallyprof_start_main(void* a, void* b, void* c, void* d, void* e, void* f,
                                              void* g) {
  tally::ReferTo(__libc_mallopt);
  return tally::next_start_main.get()(a, b, c, d, e, f, g);
}

// glibc's does not come through our fork. Before 2.34 it is in libutil, which may not be linked.
extern "C" TALLY_API int tallyprof_forkpty(int* master, char* name, void* modes, void* size) {
  static constinit tally::NextSymbol<decltype(tallyprof_forkpty)> next("forkpty", nullptr);
  const tally::ForkScope scope;
  return next.get()(master, name, modes, size);
}

// As __gmon_start__, which glibc's start-up code calls in each new module.
extern "C" TALLY_API void tallyprof_note_loading() { tally::lifecycle::OnLoading(); }
