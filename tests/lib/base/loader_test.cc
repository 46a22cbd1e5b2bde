#include "lib/base/loader.h"

#include <dlfcn.h>

#include <atomic>
#include <thread>

#include "tests/support/catch.h"
#include "tests/support/sandbox.h"

namespace tally {
namespace {

const link_map* AskWithLock(void* address) {
  Dl_info info;
  void* map = nullptr;
  return dladdr1(address, &info, &map, RTLD_DL_LINKMAP) != 0 ? static_cast<link_map*>(map)
                                                             : nullptr;
}

const link_map* Search(void* address) {
  return SearchLoaderList(reinterpret_cast<uintptr_t>(address)).map;
}

TEST_CASE("the search for old glibc finds what dladdr does, as libraries come and go", "[base]") {
  const test::Sandbox sandbox;
  sandbox.Must(R"(echo 'int f(void) { return 1; }' >f.c; gcc -shared -fPIC f.c -o a.so
    cp a.so b.so; cp a.so c.so)");
  const auto open = [&](const char* name) {
    return dlopen((sandbox.path() / name).c_str(), RTLD_NOW);
  };
  int on_stack = 0;
  for (void* address : {reinterpret_cast<void*>(Search), dlsym(RTLD_DEFAULT, "qsort"),
                        static_cast<void*>(&on_stack)}) {
    CHECK(Search(address) == AskWithLock(address));
    CHECK(Search(address) == AskWithLock(address));  // Now from its hint.
  }
  for (const char* name : {"a.so", "b.so", "a.so"}) {
    void* library = open(name);
    void* function = dlsym(library, "f");
    REQUIRE(Search(function) != nullptr);
    CHECK_THAT(Search(function)->l_name, test::EndsWith(name));
    dlclose(library);
    CHECK(Search(function) == nullptr);
  }

  void* kept = dlsym(open("c.so"), "f");
  std::atomic<bool> done = false;
  std::thread churn([&] {
    for (int round = 0; round < 300; ++round) dlclose(open(round % 2 != 0 ? "a.so" : "b.so"));
    done = true;
  });
  const link_map* expected = AskWithLock(kept);
  size_t wrong = 0;
  while (!done) wrong += Search(kept) != expected || Search(&on_stack) != nullptr;
  churn.join();
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace tally
