/* The older name of this header. */
#include <gperftools/malloc_extension_c.h>
