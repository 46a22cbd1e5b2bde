// What MallocExtension does where nothing overrides it.
#include <gperftools/malloc_extension.h>

#include <algorithm>

SysAllocator::~SysAllocator() = default;
MallocExtension::~MallocExtension() = default;

void MallocExtension::Initialize() {}
bool MallocExtension::VerifyAllMemory() { return true; }
bool MallocExtension::VerifyNewMemory(const void*) { return true; }
bool MallocExtension::VerifyArrayNewMemory(const void*) { return true; }
bool MallocExtension::VerifyMallocMemory(const void*) { return true; }

bool MallocExtension::MallocMemoryStats(int* blocks, size_t* total, int* histogram) {
  *blocks = 0;
  *total = 0;
  std::fill_n(histogram, kMallocHistogramSize, 0);
  return true;
}

void MallocExtension::GetStats(char* buffer, int buffer_length) {
  if (buffer_length > 0) buffer[0] = '\0';
}

void MallocExtension::GetHeapSample(MallocExtensionWriter* writer) {
  writer->append("This malloc implementation does not support sampling: link with -ltcmalloc.\n");
}

void MallocExtension::GetHeapGrowthStacks(MallocExtensionWriter* writer) {
  writer->append("This malloc implementation does not record growth: link with -ltcmalloc.\n");
}

void MallocExtension::Ranges(void*, RangeFunction) {}
bool MallocExtension::GetNumericProperty(const char*, size_t*) { return false; }
bool MallocExtension::SetNumericProperty(const char*, size_t) { return false; }
void MallocExtension::MarkThreadIdle() {}
void MallocExtension::MarkThreadBusy() {}
SysAllocator* MallocExtension::GetSystemAllocator() { return nullptr; }
void MallocExtension::SetSystemAllocator(SysAllocator*) {}
void MallocExtension::ReleaseToSystem(size_t) {}
void MallocExtension::ReleaseFreeMemory() { ReleaseToSystem(SIZE_MAX); }
void MallocExtension::SetMemoryReleaseRate(double) {}
double MallocExtension::GetMemoryReleaseRate() { return -1; }
size_t MallocExtension::GetEstimatedAllocatedSize(size_t size) { return size; }
size_t MallocExtension::GetAllocatedSize(const void*) { return 0; }
MallocExtension::Ownership MallocExtension::GetOwnership(const void*) { return kUnknownOwnership; }
void MallocExtension::GetFreeListSizes(std::vector<FreeListInfo>* lists) { lists->clear(); }
void** MallocExtension::ReadStackTraces(int*) { return nullptr; }
void** MallocExtension::ReadHeapGrowthStackTraces() { return nullptr; }
size_t MallocExtension::GetThreadCacheSize() { return 0; }
void MallocExtension::MarkThreadTemporarilyIdle() {}
