// Uses the whole interface as gperftools' users do. It compiles against gperftools' headers too.
// Prints "ok", or what went wrong.
#include <gperftools/malloc_extension.h>
#include <gperftools/malloc_extension_c.h>
#include <gperftools/malloc_hook.h>
#include <gperftools/nallocx.h>
#include <gperftools/tcmalloc.h>
#include <malloc.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <new>
#include <thread>
#include <utility>

#include "check.h"

namespace {

MallocExtension& Extension() { return *MallocExtension::instance(); }

bool FailsWithNoMemory(const void* result) {
  return Opaque(result) == nullptr && std::exchange(errno, 0) == ENOMEM;
}

void CheckSizes() {
  const std::pair<size_t, size_t> usable[] = {{0, 8},   {1, 8},     {9, 16},
                                              {17, 32}, {100, 112}, {1000, 1024}};
  for (const auto& [asked, given] : usable) {
    void* block = malloc(asked);
    CHECK(malloc_usable_size(block) == given && nallocx(asked, 0) == given);
    CHECK(Extension().GetAllocatedSize(block) == given);
    CHECK(Extension().GetEstimatedAllocatedSize(asked) == given);
    CHECK(IsAligned(block, given < 16 ? 8 : 16));
    free(block);
  }
  CHECK(malloc_usable_size(nullptr) == 0 && Extension().GetAllocatedSize(nullptr) == 0);
  CHECK(nallocx(1, MALLOCX_LG_ALIGN(8)) == 256);
}

void CheckAlignment() {
  for (size_t alignment = 8; alignment <= 64 << 20; alignment *= 2) {
    for (const size_t size : {size_t{0}, size_t{1}, alignment + 1, 3 * alignment}) {
      void* blocks[3] = {memalign(alignment, size), aligned_alloc(alignment, size)};
      CHECK(posix_memalign(&blocks[2], alignment, size) == 0);
      for (void* block : blocks) {
        CHECK(IsAligned(block, alignment) && malloc_usable_size(block) >= size);
        free(block);
      }
    }
  }
  void* untouched = nullptr;
  for (const size_t bad : {0, 4, 24}) CHECK(posix_memalign(&untouched, Opaque(bad), 8) == EINVAL);
  CHECK(untouched == nullptr);
  const size_t page = getpagesize();
  CHECK(IsAligned(valloc(1), page) && malloc_usable_size(pvalloc(page + 1)) >= 2 * page);
}

void CheckFailures() {
  for (const size_t size : {SIZE_MAX, SIZE_MAX - 4096, SIZE_MAX / 2, size_t{1} << 47}) {
    CHECK(FailsWithNoMemory(malloc(Opaque(size))));
    CHECK(FailsWithNoMemory(calloc(Opaque(size), 1)));
    CHECK(FailsWithNoMemory(memalign(4096, Opaque(size))));
    CHECK(FailsWithNoMemory(pvalloc(Opaque(size))));
    CHECK(Opaque(operator new(Opaque(size), std::nothrow)) == nullptr);
    for (const size_t old_size : {10, 1 << 20}) {
      char* kept = std::strcpy(static_cast<char*>(malloc(old_size)), "kept");
      CHECK(FailsWithNoMemory(realloc(Opaque(kept), Opaque(size))));
      CHECK(std::strcmp(kept, "kept") == 0);
      free(kept);
    }
  }
  CHECK(FailsWithNoMemory(calloc(Opaque(SIZE_MAX / 2 + 2), 2)));
  CHECK(Opaque(realloc(malloc(10), Opaque(0))) == nullptr);

  errno = EDOM;
  free(Opaque(malloc(50 << 20)));
  CHECK(errno == EDOM);
}

int handler_calls = 0;

void GiveUpOnThirdCall() {
  if (++handler_calls % 3 == 0) std::set_new_handler(nullptr);
}

void CheckNewHandler() {
  std::set_new_handler(GiveUpOnThirdCall);
  try {
    Opaque(operator new[](Opaque(SIZE_MAX / 2)));
    CHECK(false);
  } catch (const std::bad_alloc&) {
    CHECK(handler_calls == 3);
  }

  std::set_new_handler(GiveUpOnThirdCall);
  CHECK(tc_malloc(SIZE_MAX) == nullptr && handler_calls == 3);
  CHECK(tc_set_new_mode(1) == 0);
  CHECK(tc_malloc_skip_new_handler(SIZE_MAX) == nullptr && handler_calls == 3);
  CHECK(tc_malloc(SIZE_MAX) == nullptr && handler_calls == 6);
  CHECK(tc_set_new_mode(0) == 1);

  std::set_new_handler([] { throw std::bad_alloc(); });
  CHECK(tc_new_nothrow(SIZE_MAX, std::nothrow) == nullptr);
  std::set_new_handler(nullptr);
}

void CheckOperators() {
  constexpr std::align_val_t kWide{512};
  const auto wide = [](void* block) {
    CHECK(IsAligned(block, 512) && Extension().GetOwnership(block) == MallocExtension::kOwned);
    return block;
  };
  const size_t before = BytesInUse();
  operator delete(Opaque(operator new(5)));
  operator delete(Opaque(operator new(5)), 5);
  operator delete(Opaque(operator new(5, std::nothrow)), std::nothrow);
  operator delete(wide(operator new(5, kWide)), kWide);
  operator delete(wide(operator new(5, kWide)), 5, kWide);
  operator delete(wide(operator new(5, kWide, std::nothrow)), kWide, std::nothrow);
  operator delete[](Opaque(operator new[](5)));
  operator delete[](Opaque(operator new[](5)), 5);
  operator delete[](Opaque(operator new[](5, std::nothrow)), std::nothrow);
  operator delete[](wide(operator new[](5, kWide)), kWide);
  operator delete[](wide(operator new[](5, kWide)), 5, kWide);
  operator delete[](wide(operator new[](5, kWide, std::nothrow)), kWide, std::nothrow);
  tc_free_sized(tc_realloc(tc_malloc(1000), 1025), 1025);
  CHECK(BytesInUse() == before);
}

void CheckStatistics() {
  const size_t before = BytesInUse();
  void* block = Opaque(malloc(8 << 20));
  CHECK(BytesInUse() == before + (8 << 20));
  CHECK(static_cast<size_t>(tc_mallinfo().uordblks) == BytesInUse());
#if __GLIBC_PREREQ(2, 33)
  CHECK(mallinfo2().arena == Property("generic.heap_size"));
#endif
  CHECK(Property("generic.heap_size") == BytesInUse() + Property("tcmalloc.slack_bytes") +
                                             Property("tcmalloc.central_cache_free_bytes") +
                                             Property("tcmalloc.transfer_cache_free_bytes") +
                                             Property("tcmalloc.thread_cache_free_bytes"));

  char text[4096];
  char row[100];
  std::snprintf(row, sizeof row, "-\nMALLOC:   %12zu (%7.1f MiB) Bytes in use by application\n",
                BytesInUse(), static_cast<double>(BytesInUse()) / (1 << 20));
  Extension().GetStats(text, sizeof text);
  CHECK(std::strstr(text, row) == text + 47);
  MallocExtension_GetStats(text, 10);
  CHECK(std::strcmp(text, "---------") == 0);

  free(block);
  CHECK(Property("tcmalloc.pageheap_free_bytes") >= 8 << 20);
  const size_t released = Property("tcmalloc.pageheap_unmapped_bytes");
  Extension().ReleaseToSystem(1 << 20);
  CHECK(Property("tcmalloc.pageheap_unmapped_bytes") >= released + (1 << 20));
  CHECK(Property("tcmalloc.pageheap_free_bytes") > 0);
  MallocExtension_ReleaseFreeMemory();
  CHECK(Property("tcmalloc.pageheap_free_bytes") == 0);
}

void CheckControls() {
  size_t value = 0;
  CHECK(!Extension().GetNumericProperty("no.such.property", &value));
  CHECK(!Extension().SetNumericProperty("generic.heap_size", 1));
  CHECK(Property("tcmalloc.max_total_thread_cache_bytes") == 32 << 20);
  CHECK(MallocExtension_SetNumericProperty("tcmalloc.max_total_thread_cache_bytes", 16 << 20));
  CHECK(Property("tcmalloc.max_total_thread_cache_bytes") == 16 << 20);
  CHECK(Extension().GetMemoryReleaseRate() == 1);
  Extension().SetMemoryReleaseRate(2.5);
  CHECK(Extension().GetMemoryReleaseRate() == 2.5);

  free(Opaque(malloc(100)));
  CHECK(Extension().GetThreadCacheSize() >= 112);
  Extension().MarkThreadIdle();
  CHECK(Extension().GetThreadCacheSize() == 0 && Property("tcmalloc.impl.thread_cache_count") == 0);
  Extension().MarkThreadBusy();
  CHECK(Property("tcmalloc.impl.thread_cache_count") == 1);
  Extension().MarkThreadTemporarilyIdle();
  CHECK(Property("tcmalloc.impl.thread_cache_count") == 0);

  CHECK(Extension().GetOwnership(&value) == MallocExtension::kNotOwned);
  CHECK(MallocExtension_GetOwnership(nullptr) == MallocExtension_kNotOwned);
  CHECK(Extension().VerifyAllMemory() && Extension().GetSystemAllocator() == nullptr);
  std::vector<MallocExtension::FreeListInfo> lists(1);
  Extension().GetFreeListSizes(&lists);
  CHECK(lists.empty());
  std::string sample = "kept";
  Extension().GetHeapSample(&sample);
  CHECK(sample.size() > 4 && sample.compare(0, 4, "kept") == 0);

  int major = 0;
  CHECK(std::strncmp(tc_version(&major, nullptr, nullptr), "gperftools 2.", 13) == 0 && major == 2);
}

struct {
  const void* made;
  size_t size;
  const void* freed;
  void* stack[2];
} seen;

void OnNew(const void* pointer, size_t size) {
  seen.made = pointer;
  seen.size = size;
  CHECK(MallocHook::GetCallerStackTrace(seen.stack, 2, 0) == 2);
}

void OnDelete(const void* pointer) { seen.freed = pointer; }

[[gnu::noinline]] void CheckHookedCalls() {
  for (const size_t size : {3, 5000, 100'000, 3'000'000}) {
    void* block = Opaque(malloc(size));
    CHECK(seen.made == block && seen.size == size);
    CHECK(seen.stack[1] == __builtin_return_address(0));
    void* resized = Opaque(realloc(Opaque(block), size + 1));
    CHECK(seen.freed == block && seen.made == resized && seen.size == size + 1);
    seen.freed = nullptr;
    free(Opaque(resized));
    CHECK(Opaque(&seen)->freed == resized);
  }
}

void CheckHooks() {
  free(Opaque(malloc(3)));  // Warms this thread's fast paths, which another thread then closes.
  std::thread([] {
    CHECK(MallocHook::AddNewHook(OnNew) && MallocHook::AddDeleteHook(OnDelete));
  }).join();
  CheckHookedCalls();
  for (int added = 1; added < 7; ++added) CHECK(MallocHook::AddDeleteHook(OnDelete));
  CHECK(!MallocHook::AddDeleteHook(OnDelete));
  for (int removed = 0; removed < 7; ++removed) CHECK(MallocHook::RemoveDeleteHook(OnDelete));
  CHECK(MallocHook::RemoveNewHook(OnNew) && !MallocHook::RemoveNewHook(OnNew));
  seen = {};
  free(Opaque(malloc(3)));
  CHECK(Opaque(&seen)->made == nullptr && seen.freed == nullptr);
}

// A subclass gets the base class's methods and type information from the library.
void CheckSubclass() {
  struct Custom : MallocExtension {
    size_t GetThreadCacheSize() override { return 42; }
  } custom;
  MallocExtension* original = MallocExtension::instance();
  MallocExtension::Register(&custom);
  CHECK(MallocExtension_GetThreadCacheSize() == 42 && Extension().GetMemoryReleaseRate() < 0);
  CHECK(dynamic_cast<Custom*>(MallocExtension::instance()) == &custom);
  MallocExtension::Register(original);
}

}  // namespace

int main() {
  CheckSizes();
  CheckStatistics();
  CheckAlignment();
  CheckFailures();
  CheckNewHandler();
  CheckOperators();
  CheckControls();
  CheckHooks();
  CheckSubclass();
  std::puts("ok");
}
