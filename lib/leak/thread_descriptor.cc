// What is relied on, of `struct pthread` in glibc's nptl/descr.h, in the order of the fields:
//
//   list, tid                    a node in one of glibc's lists of stacks, and the thread's id
//   robust_head.futex_offset     the same in every thread
//   cleanup_jmp_buf              the innermost cancellation buffer
//   cancelhandling, flags        two ints; the first tells how far the thread's end has come
//   specific_1stblock, specific  32 values of pthread keys; 32 pointers, the first to those values
//   two bools, and then          `bool user_stack`, or from 2.42 `enum stack_mode`
//   stackblock, stackblock_size, guardsize
//
// Neither `tid` nor `joinid` tells whether a thread was joined: 2.43 changed the one and dropped
// the other.
#include "lib/leak/thread_descriptor.h"

#include <gnu/libc-version.h>
#include <pthread.h>

#include <algorithm>
#include <string_view>

#include "lib/base/cpu.h"
#include "lib/base/memory.h"
#include "lib/base/readable.h"
#include "lib/base/system.h"

extern "C" {
extern void* __libc_stack_end;

// What pthread_cleanup_push and pthread_cleanup_pop call in C.
void __pthread_register_cancel(__pthread_unwind_buf_t* buffer);
void __pthread_unregister_cancel(__pthread_unwind_buf_t* buffer);
}

namespace tally::leak {
namespace {

constexpr size_t kWord = sizeof(uintptr_t);
constexpr size_t kLargestDescriptor = 4096;
constexpr size_t kListNodeSize = 2 * kWord;

constexpr intptr_t kFutexOffset =
    static_cast<intptr_t>(offsetof(pthread_mutex_t, __data.__lock)) -
    static_cast<intptr_t>(offsetof(pthread_mutex_t, __data.__list.__next));

// Bits of `cancelhandling`.
constexpr unsigned kCancellationDisabled = 0x01;
constexpr unsigned kExiting = 0x10;
constexpr unsigned kTerminated = 0x20;
constexpr unsigned kKnownBits = 0x7f;

// Where a release tells whose stack it is, from the telltale, and what says "the program's".
struct StackKind {
  size_t offset;
  uint8_t programs;
};
constexpr StackKind kStackKinds[] = {{32 * kWord + 2, 1}, {32 * kWord + 4, 2}};

// Offsets in a descriptor.
constinit struct {
  size_t tid;
  size_t futex_offset;
  size_t cleanup;
  size_t progress;  // `cancelhandling`.
  size_t telltale;
  StackKind stack_kind;
  size_t stack_size;
  size_t tls_table;
} layout = {};

constinit uintptr_t main_descriptor = 0;

template <typename T = uintptr_t>
T Load(uintptr_t address) {
  return *reinterpret_cast<const volatile T*>(address);
}

bool Holds(uintptr_t address, uintptr_t value) {
  return address % kWord == 0 && IsReadable(address) && Load(address) == value;
}

bool IsListed(uintptr_t tid_field) {
  const uintptr_t node = tid_field - kListNodeSize;
  return Holds(Load(node) + kWord, node) && Holds(Load(node + kWord), node);
}

// The offset of the first field in the main thread's descriptor whose address `matches`.
template <typename Predicate>
bool FindField(size_t& offset, Predicate matches) {
  for (offset = kListNodeSize; offset < kLargestDescriptor; offset += kWord) {
    const uintptr_t address = main_descriptor + offset;
    if (address % 512 == 0 && !IsReadable(address)) return false;
    if (matches(address)) return true;
  }
  return false;
}

bool FindWord(size_t& offset, uintptr_t value) {
  return FindField(offset, [&](uintptr_t at) { return Load(at) == value; });
}

// A small id, as in a container, may well be in another field too.
bool FindTid() {
  return FindField(layout.tid, [pid = getpid()](uintptr_t at) {
    return Load<pid_t>(at) == pid && IsListed(at);
  });
}

bool FindCleanup() {
  __pthread_unwind_buf_t buffer;
  __pthread_register_cancel(&buffer);
  const bool found = FindWord(layout.cleanup, reinterpret_cast<uintptr_t>(&buffer));
  __pthread_unregister_cancel(&buffer);
  return found;
}

bool FindTelltale() {
  return FindField(layout.telltale, [](uintptr_t at) {
    return Load(at) == at - ThreadDescriptor::kTelltaleDistance;
  });
}

bool FindProgress() {
  layout.progress = layout.cleanup + kWord;
  if (layout.progress + kWord + ThreadDescriptor::kTelltaleDistance != layout.telltale) {
    return false;
  }
  int previous = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous);
  const auto bits = Load<unsigned>(main_descriptor + layout.progress);
  pthread_setcancelstate(previous, nullptr);
  // These two came out with that one bit in a field of its own.
  const std::string_view release = gnu_get_libc_version();
  return bits == kCancellationDisabled || (bits == 0 && (release == "2.34" || release == "2.35"));
}

// The main thread's stack is not glibc's.
bool FindStackKind() {
  const auto* kind = std::ranges::find_if(kStackKinds, [](const StackKind& each) {
    return Load<uint8_t>(main_descriptor + layout.telltale + each.offset) == each.programs;
  });
  if (kind == std::end(kStackKinds)) return false;
  layout.stack_kind = {layout.telltale + kind->offset, kind->programs};
  return true;
}

// The main thread's is said to start at 0, and to have no guard.
bool FindStackSize() {
  return FindWord(layout.stack_size, reinterpret_cast<uintptr_t>(__libc_stack_end)) &&
         layout.stack_size > layout.telltale &&
         Holds(main_descriptor + layout.stack_size - kWord, 0) &&
         Holds(main_descriptor + layout.stack_size + kWord, 0);
}

// Entries have two words. The one before the table counts them, and entry N has module N's TLS.
bool FindTlsTable() {
  constexpr size_t kEntry = 2 * kWord;
  constexpr size_t kLargestTls = 1 << 30;
  layout.tls_table = cpu::ThreadPointer() + cpu::kTlsTableOffset - main_descriptor;
  const uintptr_t table = Load(main_descriptor + layout.tls_table);
  if (!IsReadable(table - kEntry)) return false;
  const auto known_tls = reinterpret_cast<uintptr_t>(&errno);
  for (size_t module = 1; module <= Load(table - kEntry); ++module) {
    if (!IsReadable(table + module * kEntry)) break;
    const uintptr_t start = Load(table + module * kEntry);
    if (start != 0 && start <= known_tls && known_tls - start < kLargestTls) return true;
  }
  return false;
}

}  // namespace

bool ThreadDescriptor::LearnLayout() {
  main_descriptor = pthread_self();
  return FindTid() && FindWord(layout.futex_offset, kFutexOffset) && FindCleanup() &&
         FindTelltale() && FindProgress() && FindStackSize() && FindStackKind() && FindTlsTable();
}

// glibc sets a cancellation buffer up just before main, and never takes it down.
bool ThreadDescriptor::IsBeforeMain() { return Load(main_descriptor + layout.cleanup) == 0; }

// One that is in no list is on its way to another, or is left over in the program's memory.
std::optional<ThreadDescriptor> ThreadDescriptor::FromTelltale(uintptr_t word, Range readable) {
  const ThreadDescriptor candidate(word - layout.telltale);
  const Range fields = candidate.fields();
  const bool is_one = fields.start >= readable.start && fields.end <= readable.end &&
                      fields.start != main_descriptor &&
                      Load<intptr_t>(fields.start + layout.futex_offset) == kFutexOffset &&
                      (IsListed(fields.start + layout.tid) || candidate.IsUnderstood());
  return is_one ? std::optional(candidate) : std::nullopt;
}

bool ThreadDescriptor::IsUnderstood() const {
  const Range whole = stack();
  const size_t guard = Load(address_ + layout.stack_size + kWord);
  const bool tops_stack = whole.start != 0 && whole.start < address_ && fields().end <= whole.end &&
                          IsReadable(AlignDown(whole.end - 1, kWord));
  const bool has_known_kind =
      stack_is_programs()
          ? guard == 0
          : Load<uint8_t>(address_ + layout.stack_kind.offset) < layout.stack_kind.programs &&
                (whole.start | guard) % PageSize() == 0 && guard < whole.size();
  return tops_stack && has_known_kind &&
         (Load<unsigned>(address_ + layout.progress) & ~kKnownBits) == 0;
}

Range ThreadDescriptor::stack() const {
  const uintptr_t start = Load(address_ + layout.stack_size - kWord);
  return {start, start + Load(address_ + layout.stack_size)};
}

bool ThreadDescriptor::stack_is_programs() const {
  return Load<uint8_t>(address_ + layout.stack_kind.offset) == layout.stack_kind.programs;
}

pid_t ThreadDescriptor::tid() const { return Load<pid_t>(address_ + layout.tid); }

ThreadDescriptor::State ThreadDescriptor::state() const {
  const auto bits = Load<unsigned>(address_ + layout.progress);
  if ((bits & kTerminated) != 0) return State::kReleased;
  return (bits & kExiting) != 0 ? State::kAwaitsJoin : State::kUnstarted;
}

Range ThreadDescriptor::fields() const {
  return {address_, address_ + layout.stack_size + 2 * kWord};
}

uintptr_t ThreadDescriptor::tls_table() const { return Load(address_ + layout.tls_table); }

}  // namespace tally::leak
