// Statistics and controls of the allocator. Every method is thread-safe.
#ifndef GPERFTOOLS_MALLOC_EXTENSION_H_
#define GPERFTOOLS_MALLOC_EXTENSION_H_

#include <stddef.h>
#include <stdint.h>

#include <string>
#include <vector>

#ifndef PERFTOOLS_DLL_DECL
#define PERFTOOLS_DLL_DECL __attribute__((visibility("default")))
#endif

static const int kMallocHistogramSize = 64;

typedef std::string MallocExtensionWriter;

namespace base {
struct MallocRange {
  enum Type { INUSE, FREE, UNMAPPED, UNKNOWN };
  uintptr_t address;
  size_t length;
  Type type;
  double fraction;
};
}  // namespace base

// A source of raw memory. The allocator accepts one and does not use it.
class PERFTOOLS_DLL_DECL SysAllocator {
 public:
  SysAllocator() {}
  virtual ~SysAllocator();
  virtual void* Alloc(size_t size, size_t* actual_size, size_t alignment) = 0;
};

// The order of the virtual methods is part of the binary interface.
class PERFTOOLS_DLL_DECL MallocExtension {
 public:
  // Never null.
  static MallocExtension* instance();

  // Replaces the instance.
  static void Register(MallocExtension* implementation);

  // Has no effect.
  static void Initialize();

  virtual ~MallocExtension();

  // In the debug libraries these check blocks, and abort with a report if one is damaged; entry N
  // of the histogram counts the blocks whose size has N bits. Elsewhere: true, and zeros.
  virtual bool VerifyAllMemory();
  virtual bool VerifyNewMemory(const void* pointer);
  virtual bool VerifyArrayNewMemory(const void* pointer);
  virtual bool VerifyMallocMemory(const void* pointer);
  virtual bool MallocMemoryStats(int* blocks, size_t* total, int histogram[kMallocHistogramSize]);

  // A report for people to read, cut to fit and NUL-terminated.
  virtual void GetStats(char* buffer, int buffer_length);

  // Append profiles for pprof: the sampled blocks in use (see TCMALLOC_SAMPLE_PARAMETER), and the
  // stacks that made the heap grow. Not in libtcmalloc_minimal.
  virtual void GetHeapSample(MallocExtensionWriter* writer);
  virtual void GetHeapGrowthStacks(MallocExtensionWriter* writer);

  // Makes no calls.
  typedef void(RangeFunction)(void*, const base::MallocRange*);
  virtual void Ranges(void* arg, RangeFunction func);

  // False for a name that is unknown or, when setting, read-only. The manual lists the names, such
  // as "generic.current_allocated_bytes".
  virtual bool GetNumericProperty(const char* property, size_t* value);
  virtual bool SetNumericProperty(const char* property, size_t value);

  // Give up the calling thread's cache before a long sleep, and make a new one.
  virtual void MarkThreadIdle();
  virtual void MarkThreadBusy();

  // Null, and no effect.
  virtual SysAllocator* GetSystemAllocator();
  virtual void SetSystemAllocator(SysAllocator* allocator);

  // Give about this much free memory, or all of it, back to the system.
  virtual void ReleaseToSystem(size_t num_bytes);
  virtual void ReleaseFreeMemory();

  // Pages go back unasked once they have lain free for 1 / rate seconds. 0 means never.
  virtual void SetMemoryReleaseRate(double rate);
  virtual double GetMemoryReleaseRate();

  // The usable size that a request would get, and that a block has (0 for null).
  virtual size_t GetEstimatedAllocatedSize(size_t size);
  virtual size_t GetAllocatedSize(const void* pointer);

  // Whether a block came from this allocator. Null did not.
  enum Ownership { kUnknownOwnership = 0, kOwned, kNotOwned };
  virtual Ownership GetOwnership(const void* pointer);

  // Empties the vector.
  struct FreeListInfo {
    size_t min_object_size;
    size_t max_object_size;
    size_t total_bytes_free;
    const char* type;
  };
  virtual void GetFreeListSizes(std::vector<FreeListInfo>* lists);

  // The data of the two profiles above as a new[] array of words: count, bytes, depth and that many
  // addresses, repeated until a count of 0. Null if there is none.
  virtual void** ReadStackTraces(int* sample_period);
  virtual void** ReadHeapGrowthStackTraces();

  // The free bytes in the calling thread's cache.
  virtual size_t GetThreadCacheSize();

  // As MarkThreadIdle.
  virtual void MarkThreadTemporarilyIdle();
};

#endif
