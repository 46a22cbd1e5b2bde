/* The allocator under names of its own. Linking the library also replaces malloc and new. */
#ifndef GPERFTOOLS_TCMALLOC_H_
#define GPERFTOOLS_TCMALLOC_H_

#include <malloc.h>
#include <stddef.h>

#ifdef __cplusplus
#include <new>
#endif

/* The release of gperftools whose interface this is. */
#define TC_VERSION_MAJOR 2
#define TC_VERSION_MINOR 18
#define TC_VERSION_PATCH ""
#define TC_VERSION_STRING "gperftools 2.18"

#ifndef PERFTOOLS_NOTHROW
#if !defined(__cplusplus)
#define PERFTOOLS_NOTHROW __attribute__((__nothrow__))
#elif __cplusplus >= 201103L
#define PERFTOOLS_NOTHROW noexcept
#else
#define PERFTOOLS_NOTHROW throw()
#endif
#endif

#ifndef PERFTOOLS_DLL_DECL
#define PERFTOOLS_DLL_DECL __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Returns TC_VERSION_STRING. Any argument may be null. */
PERFTOOLS_DLL_DECL const char* tc_version(int* major, int* minor,
                                          const char** patch) PERFTOOLS_NOTHROW;

/* As the functions of libc without the prefix. */
PERFTOOLS_DLL_DECL void* tc_malloc(size_t size) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void* tc_calloc(size_t count, size_t size) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void* tc_realloc(void* pointer, size_t size) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void* tc_memalign(size_t alignment, size_t size) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL int tc_posix_memalign(void** result, size_t alignment,
                                         size_t size) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void* tc_valloc(size_t size) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void* tc_pvalloc(size_t size) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_free(void* pointer) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_cfree(void* pointer) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_free_sized(void* pointer, size_t size) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_free_aligned_sized(void* pointer, size_t alignment,
                                              size_t size) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL struct mallinfo tc_mallinfo(void) PERFTOOLS_NOTHROW;
#if __GLIBC_PREREQ(2, 33)
PERFTOOLS_DLL_DECL struct mallinfo2 tc_mallinfo2(void) PERFTOOLS_NOTHROW;
#endif

/* The usable size of a block; 0 for null. */
PERFTOOLS_DLL_DECL size_t tc_malloc_size(void* pointer) PERFTOOLS_NOTHROW;

/* Prints the text of MallocExtension::GetStats to standard error. */
PERFTOOLS_DLL_DECL void tc_malloc_stats(void) PERFTOOLS_NOTHROW;

/* Has no effect, and returns 1. */
PERFTOOLS_DLL_DECL int tc_mallopt(int command, int value) PERFTOOLS_NOTHROW;

/* With a non-zero flag a failing malloc calls the C++ new-handler. Returns the old flag. */
PERFTOOLS_DLL_DECL int tc_set_new_mode(int flag) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL int tc_query_new_mode(void) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void* tc_malloc_skip_new_handler(size_t size) PERFTOOLS_NOTHROW;

#ifdef __cplusplus
/* As the global operators. */
PERFTOOLS_DLL_DECL void* tc_new(size_t size);
PERFTOOLS_DLL_DECL void* tc_new_nothrow(size_t size, const std::nothrow_t&) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_delete(void* pointer) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_delete_sized(void* pointer, size_t size) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_delete_nothrow(void* pointer, const std::nothrow_t&) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void* tc_newarray(size_t size);
PERFTOOLS_DLL_DECL void* tc_newarray_nothrow(size_t size, const std::nothrow_t&) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_deletearray(void* pointer) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_deletearray_sized(void* pointer, size_t size) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_deletearray_nothrow(void* pointer,
                                               const std::nothrow_t&) PERFTOOLS_NOTHROW;

#ifdef __cpp_aligned_new
PERFTOOLS_DLL_DECL void* tc_new_aligned(size_t size, std::align_val_t alignment);
PERFTOOLS_DLL_DECL void* tc_new_aligned_nothrow(size_t size, std::align_val_t alignment,
                                                const std::nothrow_t&) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_delete_aligned(void* pointer,
                                          std::align_val_t alignment) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_delete_sized_aligned(void* pointer, size_t size,
                                                std::align_val_t alignment) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_delete_aligned_nothrow(void* pointer, std::align_val_t alignment,
                                                  const std::nothrow_t&) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void* tc_newarray_aligned(size_t size, std::align_val_t alignment);
PERFTOOLS_DLL_DECL void* tc_newarray_aligned_nothrow(size_t size, std::align_val_t alignment,
                                                     const std::nothrow_t&) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_deletearray_aligned(void* pointer,
                                               std::align_val_t alignment) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_deletearray_sized_aligned(void* pointer, size_t size,
                                                     std::align_val_t alignment) PERFTOOLS_NOTHROW;
PERFTOOLS_DLL_DECL void tc_deletearray_aligned_nothrow(void* pointer, std::align_val_t alignment,
                                                       const std::nothrow_t&) PERFTOOLS_NOTHROW;
#endif
#endif

#ifdef __cplusplus
}
#endif

#endif
