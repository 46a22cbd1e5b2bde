#pragma once

#include <gperftools/malloc_extension.h>

namespace tally::alloc {

// What MallocExtension::instance() returns. It leaves heap samples and growth stacks to the base
// class. A library that has them derives from this class, and gives an object that is never
// destroyed to MallocExtension::Register from StartHeapTools.
class Extension : public MallocExtension {
 public:
  bool VerifyAllMemory() override;
  bool VerifyNewMemory(const void* pointer) override;
  bool VerifyArrayNewMemory(const void* pointer) override;
  bool VerifyMallocMemory(const void* pointer) override;
  bool MallocMemoryStats(int* blocks, size_t* total, int* histogram) override;
  void GetStats(char* buffer, int buffer_length) override;
  bool GetNumericProperty(const char* property, size_t* value) override;
  bool SetNumericProperty(const char* property, size_t value) override;
  void MarkThreadIdle() override;
  void MarkThreadBusy() override;
  void MarkThreadTemporarilyIdle() override;
  void ReleaseToSystem(size_t num_bytes) override;
  void SetMemoryReleaseRate(double rate) override;
  double GetMemoryReleaseRate() override;
  size_t GetEstimatedAllocatedSize(size_t size) override;
  size_t GetAllocatedSize(const void* pointer) override;
  Ownership GetOwnership(const void* pointer) override;
  size_t GetThreadCacheSize() override;
};

// Holds an object that is usable before any constructor and after every destructor.
template <typename T>
union Immortal {
  constexpr Immortal() : object() {}
  ~Immortal() {}
  T object;
};

}  // namespace tally::alloc
