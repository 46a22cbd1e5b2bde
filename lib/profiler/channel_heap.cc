// The channel's heap requests. They need libstdc++, which libprofiler must do without.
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
  } else {
    MallocExtension::instance()->GetHeapSample(&text);
  }
  return WriteAll(descriptor, text) ? 0 : errno;
} catch (const std::bad_alloc&) {
  return ENOMEM;
}
