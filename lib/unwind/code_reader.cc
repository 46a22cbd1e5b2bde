#include "lib/unwind/code_reader.h"

#include "lib/base/memory.h"
#include "lib/base/readable.h"

namespace tally {
namespace {

const ElfW(Phdr) * CodeSegmentOf(const Module* module, uintptr_t address) {
  if (module == nullptr) return nullptr;
  for (const auto& segment : module->segments) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
        address - module->bias - segment.p_vaddr < segment.p_memsz) {
      return &segment;
    }
  }
  return nullptr;
}

}  // namespace

const Module* FindModuleOfCode(uintptr_t address) {
  const Module* module = FindModule(address);
  return CodeSegmentOf(module, address) != nullptr ? module : nullptr;
}

bool CodeReader::Reach(uintptr_t address) {
  if (address - start_ < size_) return true;
  const Module* module = FindModule(address);
  const auto* segment = CodeSegmentOf(module, address);
  if (segment != nullptr && (segment->p_flags & PF_R) != 0) {
    start_ = module->bias + segment->p_vaddr;
    size_ = segment->p_memsz;
    return true;
  }
  if (!IsReadable(AlignDown(address, sizeof address))) return false;
  start_ = AlignDown(address, PageSize());
  size_ = PageSize();
  return true;
}

// From a copy, since a compiler at run time may be changing the code.
cpu::Instruction CodeReader::At(uintptr_t address) {
  if (!Reach(address)) return {};
  const auto* code = reinterpret_cast<const uint8_t*>(address);
  uint8_t bytes[cpu::kInstructionBytes] = {};
  size_t count = start_ + size_ - address;
  if (count >= sizeof bytes) [[likely]] {
    std::memcpy(bytes, code, sizeof bytes);
  } else {
    for (count = 0; count < sizeof bytes && Reach(address + count); ++count) {
      bytes[count] = code[count];
    }
  }
  const cpu::Instruction instruction = cpu::Decode(bytes, address);
  return instruction.size <= count ? instruction : cpu::Instruction();
}

std::optional<uintptr_t> CodeReader::CallBefore(uintptr_t address) {
  if (!Reach(address - 1)) return std::nullopt;
  for (const int size : cpu::kCallSizes) {
    const cpu::Instruction call = At(address - size);
    if (call.flow != cpu::Instruction::Flow::kCall || call.size != size) continue;
    if (call.target == 0 || Reach(call.target)) return call.target;
  }
  return std::nullopt;
}

}  // namespace tally
