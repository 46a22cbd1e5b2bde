#include "tools/plugins/common/assembly.h"

#include <cstddef>

namespace tally::plugins {
namespace {

using Registers = std::vector<std::string>;
using abi::CallNote;
using abi::ThreadWords;

constexpr size_t kNote = offsetof(ThreadWords, note);
constexpr size_t kCounters = offsetof(abi::Unit, counters);
constexpr size_t kNoteFields[] = {kNote + offsetof(CallNote, origin),
                                  kNote + offsetof(CallNote, target)};
constexpr size_t kNoteMarker = kNote + offsetof(CallNote, marker);
constexpr uint32_t kMixer = 0x5bd1e995;

// The code here and in lib/base/cpu_*.S relies on these.
static_assert(offsetof(abi::Unit, words_offset) == 0 && offsetof(ThreadWords, slot_mask) == 0 &&
              offsetof(ThreadWords, slots) == 8 && kNote + offsetof(CallNote, token) == 24);

// Compilers take the number of lines for the number of instructions.
class Lines {
 public:
  template <typename... Parts>
  void operator()(const Parts&... parts) {
    if (!text.empty()) text += "\n\t";
    (Append(parts), ...);
  }

  std::string text;

 private:
  void Append(const char* part) { text += part; }
  void Append(uint64_t number) { text += std::to_string(number); }
};

namespace x86_64 {

Assembly Count(uint64_t offset, bool has_amount) {
  Lines line;
  line(has_amount ? "addq @1, " : "incq ", "%gs:", offset, "(@0)");
  return {line.text};
}

Assembly Entry(const Table::Entry& entry) {
  Lines line;
  line("movq @U(%rip), %r11");
  line("testq %r11, %r11");
  line(".byte 0x0f, 0x84");  // jz, in its long form
  line(".long 2f - . - 4");
  line("movabsq $", entry.id >> 1, ", %r10");
  line("xorq %rax, %r10");
  line("addq %fs:", kNote, "(%r11), %r10");
  line("movq %fs:(%r11), @0");
  line("andq %r10, @0");
  line("addq %fs:8(%r11), @0");
  line("cmpq %r10, (@0)");
  line("jne 3f");
  line("incq 8(@0)");
  line("movq $0, %fs:", kNote, "(%r11)");
  line("4: .subsection 1");
  line("5: .long 4b - .");
  line(".long @U - .");
  line(".long ", entry.index);
  line("2: xorl %r10d, %r10d");
  line("3: leaq 5b(%rip), %r11");
  line("jmp *", abi::kEntryMiss, "@GOTPCREL(%rip)");
  line(".subsection 0");
  return {line.text, 1, "a", {"r10", "r11"}};
}

void AddMarker(Lines& line, uint32_t site) { line("nopl @S+", site, "(%rip)"); }

Assembly Note(uint32_t site, int inputs) {
  Lines line;
  line("movq @U(%rip), @0");
  line("testq @0, @0");
  line("jz 2f");
  line("leaq 2f(%rip), @1");
  line("movq @1, %fs:", kNoteMarker, "(@0)");
  line("imulq $", kMixer, ", @1, @1");
  for (int at = 0; at < inputs; ++at) {
    line("movq @", 2 + at, ", %fs:", kNoteFields[at], "(@0)");
    line("addq @", 2 + at, ", @1");
    line("imulq $", kMixer, ", @1, @1");
  }
  line("movq @1, %fs:", kNote, "(@0)");
  line("2:");
  AddMarker(line, site);
  return {line.text, 2};
}

}  // namespace x86_64

namespace aarch64 {

// Leaves the unit's address in @0, and in @1 the thread's words. Jumps to 2 if there are none yet.
void FindWords(Lines& line) {
  line("adrp @0, @U");
  line("add @0, @0, :lo12:@U");
  line("ldar @1, [@0]");
  line("cbz @1, 2f");
  line("mrs x17, tpidr_el0");
  line("add @1, @1, x17");
}

Assembly Count(uint64_t offset, bool has_amount) {
  Lines line;
  FindWords(line);
  line("ldr @1, [@1, #", offsetof(ThreadWords, shift), "]");
  line("2: add @0, @2, @1");
  line("movz @1, #", offset & 0xffff);
  if (offset > 0xffff) line("movk @1, #", offset >> 16, ", lsl #16");
  line("add @0, @0, @1");
  line("3: ldxr @1, [@0]");
  line("add @1, @1, ", has_amount ? "@3" : "#1");
  line("stxr w17, @1, [@0]");
  line("cbnz w17, 3b");
  return {line.text, 2, "r", {"x17"}};
}

Assembly Entry(const Table::Entry& entry) {
  Lines line;
  line("mov x17, @0");
  line("adrp x16, :got:", abi::kEntryMiss);
  line("ldr x16, [x16, :got_lo12:", abi::kEntryMiss, "]");
  line("blr x16");
  line("movz xzr, #0x7a12");
  line("b 2f");
  line(".long 2f - .");
  line(".long @U - .");
  line(".long ", entry.index);
  line(".long ", entry.id & 0xffffffff);
  line(".long ", entry.id >> 32);
  line("2:");
  return {line.text, 0, "r", {"x15", "x16", "x17", "x30"}};
}

void AddMarker(Lines& line, uint32_t site) {
  line("movz xzr, #0x7a11");
  line("b 3f");
  line(".long @S + ", site, " - .");
  line("3:");
}

Assembly Note(uint32_t site, int inputs) {
  Lines line;
  FindWords(line);
  line("movz x17, #", kMixer & 0xffff);
  line("movk x17, #", kMixer >> 16, ", lsl #16");
  line("adr @0, 2f");
  line("str @0, [@1, #", kNoteMarker, "]");
  line("mul @0, @0, x17");
  for (int at = 0; at < inputs; ++at) {
    line("str @", 2 + at, ", [@1, #", kNoteFields[at], "]");
    line("add @0, @0, @", 2 + at);
    line("mul @0, @0, x17");
  }
  line("str @0, [@1, #", kNote, "]");
  line("2:");
  AddMarker(line, site);
  return {line.text, 2, "r", {"x17"}};
}

}  // namespace aarch64
}  // namespace

Assembly CountersCode(Cpu cpu) {
  Lines line;
  if (cpu == Cpu::kX86_64) {
    line("movq @U+", kCounters, "(%rip), @0");
  } else {
    line("adrp @0, @U");
    line("add @0, @0, :lo12:@U");
    line("ldr @0, [@0, #", kCounters, "]");
  }
  return {line.text, 1};
}

Assembly CountCode(Cpu cpu, uint32_t counter, bool has_amount) {
  return (cpu == Cpu::kX86_64 ? x86_64::Count : aarch64::Count)(counter * sizeof(uint64_t),
                                                                has_amount);
}

Assembly EntryCode(Cpu cpu, const Table::Entry& entry) {
  return cpu == Cpu::kX86_64 ? x86_64::Entry(entry) : aarch64::Entry(entry);
}

Assembly MarkerCode(Cpu cpu, uint32_t site) {
  Lines line;
  (cpu == Cpu::kX86_64 ? x86_64::AddMarker : aarch64::AddMarker)(line, site);
  return {line.text};
}

Assembly GateCode(Cpu cpu, uint32_t site) {
  Lines line;
  if (cpu == Cpu::kX86_64) {
    line("movzbq @S+", site, "(%rip), @0");
  } else {
    line("adrp x17, @S+", site);
    line("ldrb w17, [x17, :lo12:@S+", site, "]");
    line("mov @0, x17");
  }
  return {line.text, 1, "r", cpu == Cpu::kX86_64 ? Registers() : Registers{"x17"}};
}

Assembly NoteCode(Cpu cpu, uint32_t site, int inputs) {
  return cpu == Cpu::kX86_64 ? x86_64::Note(site, inputs) : aarch64::Note(site, inputs);
}

}  // namespace tally::plugins
