/* The older name of this header. */
#include <gperftools/stacktrace.h>
