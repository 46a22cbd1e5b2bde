// conda-forge's mimalloc does not replace malloc, so preloading it alone measures glibc. This
// library does the replacing. It costs a jump, which the benchmark's programs are spared: their
// own calls are renamed to mimalloc's functions.
#include <cstddef>

extern "C" {
void* mi_malloc(size_t size);
void* mi_calloc(size_t count, size_t size);
void* mi_realloc(void* block, size_t size);
void* mi_new(size_t size);
void mi_free(void* block);

void* malloc(size_t size) { return mi_malloc(size); }
void* calloc(size_t count, size_t size) { return mi_calloc(count, size); }
void* realloc(void* block, size_t size) { return mi_realloc(block, size); }
void free(void* block) { mi_free(block); }
}

void* operator new(size_t size) { return mi_new(size); }
void operator delete(void* block) noexcept { mi_free(block); }
void operator delete(void* block, size_t) noexcept { mi_free(block); }
