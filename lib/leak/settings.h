// HEAPCHECK and the HEAP_CHECK_* variables.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tally::leak {

// What keeps a block from being a leak.
struct Rules {
  bool globals_are_roots = true;  // And all other memory but stacks and the heap.
  bool threads_are_roots = true;
  size_t stride = sizeof(void*);
  size_t max_offset = SIZE_MAX;
};

struct Settings {
  // False if HEAPCHECK does not ask for checking. Aborts if its mode is unknown.
  bool ReadEnvironment();

  Rules rules;
  bool checks_at_exit = true;
  bool forgives_initialization = false;
  bool forgives_destructors = true;
  bool retries_unaligned = false;
  bool identifies_leaks = false;
  size_t most_stacks = 20;
  const char* dump_folder = "";
  const char* symbolizer = nullptr;  // Null unless PPROF_PATH names one.
};

// Constant once checking has started.
inline constinit Settings settings;

}  // namespace tally::leak
