// The leak checker. Link with -ltcmalloc, and set HEAPCHECK (to "local", if only the checks in
// the source are wanted). Without it, everything here does nothing and every check passes.
#ifndef GPERFTOOLS_HEAP_CHECKER_H_
#define GPERFTOOLS_HEAP_CHECKER_H_

#include <stdint.h>
#include <sys/types.h>

#include <vector>

// Checks the blocks that any thread allocates from its construction on:
//
//   HeapLeakChecker checker("parse");
//   Parse();
//   if (!checker.NoLeaks()) Fail();
class __attribute__((visibility("default"))) HeapLeakChecker {
 public:
  // `name` is used in the report and in the name of its file.
  explicit HeapLeakChecker(const char* name);

  // Aborts if checking is on and this checker never checked.
  ~HeapLeakChecker();

  // False, after a report on standard error, if one of the blocks is allocated but unreachable, or
  // if no check can be made. May be called again.
  bool NoLeaks() { return DoNoLeaks(DO_NOT_SYMBOLIZE); }

  // Older names for the same.
  bool SameHeap() { return NoLeaks(); }
  bool QuickNoLeaks() { return NoLeaks(); }
  bool BriefNoLeaks() { return NoLeaks(); }
  bool QuickSameHeap() { return NoLeaks(); }
  bool BriefSameHeap() { return NoLeaks(); }

  // What the latest check found.
  ssize_t BytesLeaked() const;
  ssize_t ObjectsLeaked() const;

  static bool IsActive();

  // The checker of the whole program, or null if there is none.
  static HeapLeakChecker* GlobalChecker();

  // Checks the whole program now. True if it has no checker.
  static bool NoGlobalLeaks();

  // Leaves out the check at exit.
  static void CancelGlobalCheck();

  // What this thread allocates while one exists is never reported, nor what that points to.
  class Disabler {
   public:
    Disabler();
    ~Disabler();

   private:
    Disabler(const Disabler&);
    void operator=(const Disabler&);
  };

  // The block that `ptr` points into is not reported, nor what it points to.
  template <typename T>
  static T* IgnoreObject(T* ptr) {
    DoIgnoreObject(const_cast<const void*>(static_cast<const volatile void*>(ptr)));
    return ptr;
  }

  // Undoes IgnoreObject. Aborts if the block was not ignored.
  static void UnIgnoreObject(const void* ptr);

 private:
  enum ShouldSymbolize { SYMBOLIZE, DO_NOT_SYMBOLIZE };

  HeapLeakChecker(const HeapLeakChecker&);
  void operator=(const HeapLeakChecker&);

  bool DoNoLeaks(ShouldSymbolize should_symbolize);
  static void DoIgnoreObject(const void* ptr);

  void* state_[7];
};

// Registers a function that runs before the check at exit, in the order of registration.
class __attribute__((visibility("default"))) HeapCleaner {
 public:
  typedef void (*void_function)(void);
  HeapCleaner(void_function f);

  // Runs those that have not run yet.
  static void RunHeapCleanups();
};

#define REGISTER_HEAPCHECK_CLEANUP(name, body)                            \
  namespace {                                                             \
  void heapcheck_cleanup_##name() { body; }                               \
  static HeapCleaner heapcheck_cleaner_##name(&heapcheck_cleanup_##name); \
  }

// A pointer that the checker cannot see, and that so keeps nothing from being a leak.
template <class T>
class HiddenPointer {
 public:
  explicit HiddenPointer(T* t) : complement_(~reinterpret_cast<uintptr_t>(t)) {}
  T* get() const { return reinterpret_cast<T*>(~complement_); }

 private:
  uintptr_t complement_;
};

#endif
