// What MallocExtension does where nothing overrides it, and its C interface.
#include <gperftools/malloc_extension.h>
#include <gperftools/malloc_extension_c.h>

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

int MallocExtension_VerifyAllMemory() { return MallocExtension::instance()->VerifyAllMemory(); }
int MallocExtension_VerifyNewMemory(const void* pointer) {
  return MallocExtension::instance()->VerifyNewMemory(pointer);
}
int MallocExtension_VerifyArrayNewMemory(const void* pointer) {
  return MallocExtension::instance()->VerifyArrayNewMemory(pointer);
}
int MallocExtension_VerifyMallocMemory(const void* pointer) {
  return MallocExtension::instance()->VerifyMallocMemory(pointer);
}
int MallocExtension_MallocMemoryStats(int* blocks, size_t* total,
                                      int histogram[kMallocExtensionHistogramSize]) {
  return MallocExtension::instance()->MallocMemoryStats(blocks, total, histogram);
}
void MallocExtension_GetStats(char* buffer, int buffer_length) {
  MallocExtension::instance()->GetStats(buffer, buffer_length);
}
int MallocExtension_GetNumericProperty(const char* property, size_t* value) {
  return MallocExtension::instance()->GetNumericProperty(property, value);
}
int MallocExtension_SetNumericProperty(const char* property, size_t value) {
  return MallocExtension::instance()->SetNumericProperty(property, value);
}
void MallocExtension_MarkThreadIdle() { MallocExtension::instance()->MarkThreadIdle(); }
void MallocExtension_MarkThreadBusy() { MallocExtension::instance()->MarkThreadBusy(); }
void MallocExtension_MarkThreadTemporarilyIdle() {
  MallocExtension::instance()->MarkThreadTemporarilyIdle();
}
void MallocExtension_ReleaseToSystem(size_t num_bytes) {
  MallocExtension::instance()->ReleaseToSystem(num_bytes);
}
void MallocExtension_ReleaseFreeMemory() { MallocExtension::instance()->ReleaseFreeMemory(); }
void MallocExtension_SetMemoryReleaseRate(double rate) {
  MallocExtension::instance()->SetMemoryReleaseRate(rate);
}
double MallocExtension_GetMemoryReleaseRate() {
  return MallocExtension::instance()->GetMemoryReleaseRate();
}
size_t MallocExtension_GetEstimatedAllocatedSize(size_t size) {
  return MallocExtension::instance()->GetEstimatedAllocatedSize(size);
}
size_t MallocExtension_GetAllocatedSize(const void* pointer) {
  return MallocExtension::instance()->GetAllocatedSize(pointer);
}
size_t MallocExtension_GetThreadCacheSize() {
  return MallocExtension::instance()->GetThreadCacheSize();
}
MallocExtension_Ownership MallocExtension_GetOwnership(const void* pointer) {
  return static_cast<MallocExtension_Ownership>(MallocExtension::instance()->GetOwnership(pointer));
}
