// Takes the leak checker's place in a build with --disable-heap-checker.
#include "lib/base/environment.h"
#include "lib/base/log.h"
#include "lib/leak/lifecycle.h"

namespace tally::leak {

void Initialize() {
  if (GetTrimmedVariable("HEAPCHECK").empty()) return;
  LogLine() << "tcmalloc: ignoring HEAPCHECK: this library was built with --disable-heap-checker";
}

void FinishInitialization() {}
void CheckAtExit() {}

}  // namespace tally::leak
