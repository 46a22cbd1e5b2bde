// The shared libraries' dlopen, under the name that build.am gives.
//
// A plugin that is opened with RTLD_DEEPBIND finds glibc's malloc before ours, and the loader
// offers no way to change that. Its blocks may come to our free, which can pass them on. Ours may
// come to glibc's, which crashes, and so the user is told beforehand.
#include <dlfcn.h>

#include "lib/alloc/foreign.h"
#include "lib/base/api.h"
#include "lib/base/log.h"
#include "lib/base/next_symbol.h"

namespace tally::alloc {
namespace {

constinit NextSymbol<void*(const char*, int)> next_dlopen("dlopen", nullptr);
constinit std::atomic<bool> has_prepared = false;

[[gnu::noinline]] void PrepareForDeepBinding(const char* path) {
  const KeepErrno keep_errno;
  if (has_prepared.exchange(true) || !IsProcessMalloc()) return;
  AcceptBlocksOfNextMalloc();
  LogLine() << "tcmalloc: " << path
            << " is opened with RTLD_DEEPBIND, so it calls glibc's free, which crashes on a block "
               "from strdup or the program. To be safe, link it with -ltcmalloc_minimal as well.";
}

}  // namespace
}  // namespace tally::alloc

// It must end in a tail call: the loader searches the paths of the code that it returns to.
extern "C" TALLY_API void* tallyprof_dlopen(const char* path, int flags) {
  using namespace tally::alloc;
  if ((flags & RTLD_DEEPBIND) != 0 && (flags & RTLD_NOLOAD) == 0 && path != nullptr) {
    PrepareForDeepBinding(path);
  }
  return next_dlopen.get()(path, flags);
}
