// The C interface of MallocExtension.
#include <gperftools/malloc_extension.h>
#include <gperftools/malloc_extension_c.h>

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
