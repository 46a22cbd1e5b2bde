// For the libraries that hold neither the heap profiler nor the leak checker.
#include "lib/alloc/observer.h"

void tally::alloc::StartHeapTools() {}
