/* The older name of this header. */
#include <gperftools/malloc_hook.h>
