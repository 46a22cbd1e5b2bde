// Built twice with different NAMEs, to be loaded at the same address.
#include <stdlib.h>

static _Thread_local void* volatile in_tls;

__attribute__((noinline)) void* NAME(size_t size) {
  void* volatile block = malloc(size);
  return block;
}

void* allocate(size_t size) {
  void* volatile block = NAME(size);
  return block;
}

void keep_in_tls(size_t size) { in_tls = malloc(size); }
