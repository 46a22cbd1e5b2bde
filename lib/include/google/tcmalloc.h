/* The older name of this header. */
#include <gperftools/tcmalloc.h>
