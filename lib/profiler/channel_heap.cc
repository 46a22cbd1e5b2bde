// The channel's heap requests. They need libstdc++, which libprofiler must do without.
#include <gperftools/heap-profiler.h>
#include <gperftools/malloc_extension.h>

#include <cerrno>
#include <cstdlib>
#include <memory>
#include <new>
#include <string>

#include "lib/base/log.h"
#include "lib/profiler/channel.h"

int tally::channel::WriteHeap(Request request, int descriptor) try {
  std::string text;
  if (request == Request::kGrowth) {
    MallocExtension::instance()->GetHeapGrowthStacks(&text);
  } else if (IsHeapProfilerRunning() == 0) {
    MallocExtension::instance()->GetHeapSample(&text);
  } else {
    const std::unique_ptr<char, void (*)(void*)> exact(GetHeapProfile(), std::free);
    return exact != nullptr && WriteAll(descriptor, exact.get()) ? 0 : errno;
  }
  return WriteAll(descriptor, text) ? 0 : errno;
} catch (const std::bad_alloc&) {
  return ENOMEM;
}
