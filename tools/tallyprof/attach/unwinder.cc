#include "tools/tallyprof/attach/unwinder.h"

#include <cstdlib>
#include <cstring>
#include <set>

#include "lib/format/cpu_profile.h"
#include "lib/unwind/frame_search.h"

namespace tally::launcher {
namespace {

// Walks name their thread, and any number will do.
constexpr pid_t kThread = 1;

int FindNoDebugFile(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                    GElf_Word, char**) {
  return -1;
}

const Dwfl_Callbacks kFiles = {nullptr, FindNoDebugFile, nullptr, nullptr};

std::optional<uint64_t> WordIn(const StackCopy& copy, uint64_t address) {
  uint64_t word;
  const uint64_t offset = address - copy.sp();
  if (offset >= copy.bytes.size() || copy.bytes.size() - offset < sizeof word) return std::nullopt;
  std::memcpy(&word, copy.bytes.data() + offset, sizeof word);
  return word;
}

// For FindFrameRecord.
struct Memory {
  std::optional<uintptr_t> Word(uintptr_t address) const { return WordIn(copy, address); }

  cpu::Instruction At(uintptr_t address) const {
    const std::string_view bytes = code.BytesAt(address);
    if (bytes.size() < cpu::kInstructionBytes) return {};
    return cpu::Decode(reinterpret_cast<const uint8_t*>(bytes.data()), address);
  }

  std::optional<uintptr_t> CallBefore(uintptr_t address) const {
    for (const int size : cpu::kCallSizes) {
      const cpu::Instruction call = At(address - size);
      if (call.flow != cpu::Instruction::Flow::kCall || call.size != size) continue;
      if (call.target == 0) return 0;
      const std::string_view callee = code.BytesAt(call.target);
      if (callee.size() < cpu::kInstructionBytes) continue;
      return cpu::JumpSlot(reinterpret_cast<const uint8_t*>(callee.data())) != 0 ? 0 : call.target;
    }
    return std::nullopt;
  }

  const CodeMap& code;
  const StackCopy& copy;
};

}  // namespace

Unwinder::Unwinder(const CodeMap& code) : code_(code), session_(dwfl_begin(&kFiles)) {
  std::set<std::pair<const CodeFile*, uint64_t>> reported;
  for (const auto& [limit, each] : code.by_limit()) {
    if (each.file == nullptr || !reported.emplace(each.file, each.bias).second) continue;
    const char* path = each.file->path.c_str();
    dwfl_report_elf(session_, path, path, -1, each.bias, true);
  }
  dwfl_report_end(session_, nullptr, nullptr);
  static constexpr Dwfl_Thread_Callbacks kThreads = {
      [](Dwfl*, void*, void**) { return 0; },
      [](Dwfl*, pid_t, void* self, void** thread) { return *thread = self, true; },
      ReadWord,
      SetRegisters,
      nullptr,
      nullptr};
  dwfl_attach_state(session_, nullptr, kThread, &kThreads, this);
}

Unwinder::Stack Unwinder::Unwind(StackCopy copy) {
  Stack stack = Walk(copy);
  if (stack.is_whole || copy.registers[cpu::kFrameRegister]) return stack;

  // The last frame may have needed the frame pointer, which no callee has then changed.
  const uint64_t address = stack.addresses.back();
  const Code* code = code_.Find(address);
  if (code == nullptr || code->file == nullptr) return stack;
  const auto function = code->file->elf->UnwindRange(address - code->bias);
  if (!function) return stack;
  Memory memory = {code_, copy};
  const uint64_t sp = stack.addresses.size() == 1 ? copy.sp() : highest_read_ + sizeof address;
  const auto is_whole = [&](uintptr_t record) {
    copy.registers[cpu::kFrameRegister] = record;
    return Walk(copy).is_whole;
  };
  copy.registers[cpu::kFrameRegister] =
      FindFrameRecord(memory, function->begin + code->bias, sp, is_whole);
  return copy.registers[cpu::kFrameRegister] ? Walk(copy) : stack;
}

Unwinder::Stack Unwinder::Walk(const StackCopy& copy) {
  copy_ = &copy;
  highest_read_ = 0;
  Stack stack;
  const auto add_frame = [](Dwfl_Frame* frame, void* untyped) -> int {
    auto& addresses = *static_cast<std::vector<uint64_t>*>(untyped);
    Dwarf_Addr pc = 0;
    bool is_interrupted = false;
    if (!dwfl_frame_pc(frame, &pc, &is_interrupted)) return DWARF_CB_ABORT;
    addresses.push_back(pc - !is_interrupted);
    return addresses.size() < kMostFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
  };
  dwfl_getthread_frames(session_, kThread, add_frame, &stack.addresses);
  // A step without unwind data is a guess, which must at least lead back to code.
  while (stack.addresses.size() > 1 && code_.Find(stack.addresses.back()) == nullptr) {
    stack.addresses.pop_back();
  }
  if (stack.addresses.empty()) stack.addresses.push_back(copy.pc());
  stack.is_whole = IsOutermost(stack.addresses.back());
  return stack;
}

// A walk that is lost ends in the same way as one that is whole.
bool Unwinder::IsOutermost(uint64_t address) const {
  Dwfl_Module* module = dwfl_addrmodule(session_, address);
  Dwarf_Addr bias = 0;
  Dwarf_CFI* table = module != nullptr ? dwfl_module_eh_cfi(module, &bias) : nullptr;
  Dwarf_Frame* row = nullptr;
  if (table == nullptr || dwarf_cfi_addrframe(table, address - bias, &row) != 0) return false;
  Dwarf_Op room[3];
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  const int column = dwarf_frame_info(row, nullptr, nullptr, nullptr);
  const bool is_undefined = dwarf_frame_register(row, column, room, &operations, &count) == 0 &&
                            count == 0 && operations == room;
  std::free(row);
  return is_undefined;
}

std::string_view Unwinder::SymbolAt(uint64_t address) const {
  GElf_Off offset = 0;
  GElf_Sym symbol;
  const char* name = dwfl_module_addrinfo(dwfl_addrmodule(session_, address), address, &offset,
                                          &symbol, nullptr, nullptr, nullptr);
  return name != nullptr && offset < symbol.st_size ? name : "";
}

// An epilogue's unwind data still places registers below the stack pointer when they have been
// restored. The frame pointer is the only one of those that a caller's frame depends on.
bool Unwinder::ReadWord(Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* self) {
  auto& unwinder = *static_cast<Unwinder*>(self);
  const StackCopy& copy = *unwinder.copy_;
  const bool is_popped = address < copy.sp() && copy.sp() - address <= cpu::kRedZone;
  const auto value = is_popped ? copy.registers[cpu::kFrameRegister] : WordIn(copy, address);
  if (!value) return false;
  unwinder.highest_read_ = std::max(unwinder.highest_read_, address);
  *word = *value;
  return true;
}

bool Unwinder::SetRegisters(Dwfl_Thread* thread, void* self) {
  const StackCopy& copy = *static_cast<Unwinder*>(self)->copy_;
  // On x86-64 the instruction pointer is one too, and the unwind data of stubs reads it.
  for (int number = 0; number < cpu::kRegisterCount; ++number) {
    const Dwarf_Word value = copy.registers[number].value_or(0);
    if (copy.registers[number]) dwfl_thread_state_registers(thread, number, 1, &value);
  }
  dwfl_thread_state_register_pc(thread, copy.pc());
  return true;
}

}  // namespace tally::launcher
