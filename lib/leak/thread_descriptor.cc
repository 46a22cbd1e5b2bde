#include "lib/leak/thread_descriptor.h"

#include <pthread.h>
#include <unistd.h>

#include "lib/base/cpu.h"
#include "lib/base/memory.h"
#include "lib/base/readable.h"

extern "C" {
extern void* __libc_stack_end;

// What pthread_cleanup_push and pthread_cleanup_pop call in C.
void __pthread_register_cancel(__pthread_unwind_buf_t* buffer);
void __pthread_unregister_cancel(__pthread_unwind_buf_t* buffer);
}

namespace tally::leak {
namespace {

constexpr size_t kLargestDescriptor = 4096;

// Between the telltale and the flag for a stack of the program's: 32 pointers and two flags.
constexpr size_t kTelltaleToStackKind = 32 * sizeof(void*) + 2;

// Offsets in a descriptor.
constinit struct {
  size_t telltale;  // Points to the first 32 values of pthread keys, which precede it.
  size_t tid;
  size_t cleanup;     // The innermost cancellation buffer.
  size_t stack_size;  // Follows the stack's start; the main thread has __libc_stack_end here.
  size_t tls_table;
} layout = {};

constinit uintptr_t main_descriptor = 0;

template <typename T = uintptr_t>
T Load(uintptr_t address) {
  return *reinterpret_cast<const volatile T*>(address);
}

// The offset of the first field in the main thread's descriptor that holds `expected(address)`.
template <typename T, typename Function>
bool FindField(size_t& offset, Function expected) {
  for (offset = 0; offset < kLargestDescriptor; offset += sizeof(T)) {
    const uintptr_t address = main_descriptor + offset;
    if (address % 512 == 0 && !IsReadable(address)) return false;
    if (Load<T>(address) == expected(address)) return true;
  }
  return false;
}

size_t CountSelfPointers(uintptr_t descriptor) {
  size_t count = 0;
  for (size_t offset = 0; offset < layout.stack_size; offset += sizeof(uintptr_t)) {
    count += Load(descriptor + offset) == descriptor ? 1 : 0;
  }
  return count;
}

}  // namespace

bool ThreadDescriptor::LearnLayout() {
  main_descriptor = pthread_self();
  layout.tls_table = cpu::ThreadPointer() + cpu::kTlsTableOffset - main_descriptor;
  const auto find_pointer = [](size_t& offset, const void* pointer) {
    return FindField<const void*>(offset, [&](uintptr_t) { return pointer; });
  };
  __pthread_unwind_buf_t buffer;
  __pthread_register_cancel(&buffer);
  const bool has_cleanup = find_pointer(layout.cleanup, &buffer);
  __pthread_unregister_cancel(&buffer);
  return has_cleanup && find_pointer(layout.stack_size, __libc_stack_end) &&
         FindField<pid_t>(layout.tid, [pid = getpid()](uintptr_t) { return pid; }) &&
         FindField<uintptr_t>(layout.telltale, [](uintptr_t at) { return at - kTelltaleDistance; });
}

// glibc sets a cancellation buffer up just before main, and never takes it down.
bool ThreadDescriptor::IsBeforeMain() { return Load(main_descriptor + layout.cleanup) == 0; }

std::optional<ThreadDescriptor> ThreadDescriptor::FromTelltale(uintptr_t word, Range mapping) {
  const ThreadDescriptor candidate(word - layout.telltale);
  const Range fields = candidate.fields();
  if (fields.start < mapping.start || fields.end > mapping.end) return std::nullopt;
  const Range stack = candidate.stack();
  const bool is_at_top =
      cpu::kTlsFollowsDescriptor || stack.end - word < kLargestDescriptor + PageSize();
  const bool tops_it =
      stack.start != 0 && stack.Contains(word) && stack.end <= mapping.end && is_at_top;
  return tops_it ? std::optional(candidate) : std::nullopt;
}

Range ThreadDescriptor::stack() const {
  const uintptr_t start = Load(address_ + layout.stack_size - sizeof(uintptr_t));
  return {start, start + Load(address_ + layout.stack_size)};
}

// The main thread's stack is not glibc's either.
bool ThreadDescriptor::stack_is_programs() const {
  const size_t offset = layout.telltale + kTelltaleToStackKind;
  return Load<char>(address_ + offset) == Load<char>(main_descriptor + offset);
}

pid_t ThreadDescriptor::tid() const { return Load<pid_t>(address_ + layout.tid); }

// Joining sets the id to -1, and a detached thread names itself as the one that joins it.
bool ThreadDescriptor::awaits_join() const {
  return tid() == 0 && CountSelfPointers(address_) <= CountSelfPointers(main_descriptor);
}

Range ThreadDescriptor::fields() const {
  return {address_, address_ + layout.stack_size + sizeof(size_t)};
}

uintptr_t ThreadDescriptor::tls_table() const { return Load(address_ + layout.tls_table); }

}  // namespace tally::leak
