// The classes of heap-checker.h.
#include <gperftools/heap-checker.h>

#include <cstdlib>
#include <cstring>
#include <memory>

#include "lib/alloc/core.h"
#include "lib/base/arena.h"
#include "lib/base/log.h"
#include "lib/leak/lifecycle.h"
#include "lib/leak/report.h"

namespace tally::leak {
namespace {

using heap::Note;

// What a HeapLeakChecker holds. All zeros is the whole program's.
struct Checker {
  char* name = nullptr;
  std::optional<Epoch> since;
  int64_t bytes = 0;
  int64_t objects = 0;
  bool has_checked = false;

  bool Check(const void* return_address, bool names_frames) {
    const HeapLeakChecker::Disabler disabler;
    const Caller caller = Caller::ReturningTo(return_address);
    heap::Counts leaked;
    const Outcome outcome = CheckAndReport(name != nullptr ? name : kGlobalName,
                                           {.caller = caller, .since = since ? &*since : nullptr},
                                           names_frames, leaked);
    bytes = leaked.bytes;
    objects = leaked.objects;
    has_checked = true;
    return outcome == Outcome::kClean;
  }
};
static_assert(sizeof(HeapLeakChecker) == 56 && sizeof(Checker) <= sizeof(HeapLeakChecker));

Checker& CheckerIn(void* const* state) {
  return *std::launder(reinterpret_cast<Checker*>(const_cast<void**>(state)));
}

constinit void* global_state[sizeof(HeapLeakChecker) / sizeof(void*)] = {};

struct Cleanup {
  HeapCleaner::void_function function;
  Cleanup* next;
};

// Under the allocator's lock.
constinit Cleanup* first_cleanup = nullptr;
constinit Cleanup* last_cleanup = nullptr;

Cleanup* TakeCleanup() {
  alloc::LockAllocator();
  Cleanup* cleanup = first_cleanup;
  if (cleanup != nullptr) first_cleanup = cleanup->next;
  alloc::UnlockAllocator();
  return cleanup;
}

}  // namespace
}  // namespace tally::leak

using namespace tally;
using namespace tally::leak;

HeapLeakChecker::HeapLeakChecker(const char* name) {
  Checker& checker = *new (state_) Checker;
  if (name == nullptr) name = "";
  if (!IsActive()) {
    LogLine() << "Heap checker is not active, hence checker \"" << name << "\" will do nothing!\n"
              << "To activate set the HEAPCHECK environment variable.";
    return;
  }
  const Disabler disabler;
  checker.name = strdup(name);
  checker.since.emplace();
}

HeapLeakChecker::~HeapLeakChecker() {
  Checker& checker = CheckerIn(state_);
  if (checker.since && !checker.has_checked) {
    LogLine() << "Heap checker \"" << (checker.name != nullptr ? checker.name : "")
              << "\" was destroyed without a call of NoLeaks or SameHeap";
    std::abort();
  }
  std::free(checker.name);
  checker.~Checker();
}

bool HeapLeakChecker::DoNoLeaks(ShouldSymbolize should_symbolize) {
  return !IsActive() ||
         CheckerIn(state_).Check(__builtin_return_address(0), should_symbolize == SYMBOLIZE);
}

ssize_t HeapLeakChecker::BytesLeaked() const { return CheckerIn(state_).bytes; }
ssize_t HeapLeakChecker::ObjectsLeaked() const { return CheckerIn(state_).objects; }

bool HeapLeakChecker::IsActive() {
  alloc::EnsureStarted();
  return leak::IsActive();
}

HeapLeakChecker* HeapLeakChecker::GlobalChecker() {
  return IsActive() && HasGlobalCheck() ? reinterpret_cast<HeapLeakChecker*>(global_state)
                                        : nullptr;
}

bool HeapLeakChecker::NoGlobalLeaks() {
  return GlobalChecker() == nullptr ||
         CheckerIn(global_state).Check(__builtin_return_address(0), false);
}

void HeapLeakChecker::CancelGlobalCheck() { leak::CancelGlobalCheck(); }

HeapLeakChecker::Disabler::Disabler() { ++disabled_depth; }
HeapLeakChecker::Disabler::~Disabler() { --disabled_depth; }

void HeapLeakChecker::DoIgnoreObject(const void* ptr) {
  if (!IsActive() || ptr == nullptr) return;
  uint64_t* word = alloc::FindBlock(ptr).note;
  if (Note::Load(word)) {
    Note::Update(word, [](Note note) { return note.With(Note::kIgnored); });
  } else {
    LogLine() << "IgnoreObject: no heap block is in use at " << Address{ptr};
  }
}

void HeapLeakChecker::UnIgnoreObject(const void* ptr) {
  if (!IsActive() || ptr == nullptr) return;
  uint64_t* word = alloc::FindBlock(ptr).note;
  if (!Note::Load(word).HasAny(Note::kIgnored)) {
    LogLine() << "UnIgnoreObject: no ignored heap block is at " << Address{ptr};
    std::abort();
  }
  Note::Update(word, [](Note note) { return note.Without(Note::kIgnored); });
}

HeapCleaner::HeapCleaner(void_function f) {
  auto* cleanup = NewForever<Cleanup>(f, nullptr);
  if (cleanup == nullptr) throw std::bad_alloc();
  alloc::LockAllocator();
  (first_cleanup == nullptr ? first_cleanup : last_cleanup->next) = cleanup;
  last_cleanup = cleanup;
  alloc::UnlockAllocator();
}

void HeapCleaner::RunHeapCleanups() {
  while (const Cleanup* cleanup = TakeCleanup()) cleanup->function();
}
