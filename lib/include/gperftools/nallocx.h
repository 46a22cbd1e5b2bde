/* The usable size that a request would get, without making it. */
#ifndef GPERFTOOLS_NALLOCX_H_
#define GPERFTOOLS_NALLOCX_H_

#include <stddef.h>

#ifndef PERFTOOLS_DLL_DECL
#define PERFTOOLS_DLL_DECL __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The one flag: an alignment of 2 to the power `la`. */
#define MALLOCX_LG_ALIGN(la) ((int)(la))

/* 0 if no block can be that large. */
PERFTOOLS_DLL_DECL size_t nallocx(size_t size, int flags);
PERFTOOLS_DLL_DECL size_t tc_nallocx(size_t size, int flags);

#ifdef __cplusplus
}
#endif

#endif
