#include "tools/pprof/symbols/code_references.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace tally::pprof {
namespace {

int32_t Int32At(std::string_view code, size_t at) {
  int32_t value = 0;
  std::memcpy(&value, code.data() + at, sizeof value);
  return value;
}

// Instructions are not decoded: other bytes hardly ever give just the start of a wanted function.
template <typename Visit>
void ScanX86(std::string_view code, uint64_t start, bool has_fixed_addresses, Visit visit) {
  constexpr char kStore = '\xc7';
  for (size_t at = 3; at + 4 <= code.size(); ++at) {
    const uint8_t before = code[at - 1];
    const bool is_lea = static_cast<uint8_t>(code[at - 2]) == 0x8d && (before & 0xc7) == 0x05;
    const bool is_call_or_jump = (before & 0xfe) == 0xe8;
    const bool is_move =
        (before & 0xf8) == 0xb8 || code[at - 2] == kStore || code[at - 3] == kStore;
    if (is_lea || is_call_or_jump) visit(start + at, start + at + 4 + Int32At(code, at));
    if (is_move && has_fixed_addresses) visit(start + at, Int32At(code, at));
  }
}

int64_t SignExtend(uint32_t value, int bits) {
  return static_cast<int32_t>(value << (32 - bits)) >> (32 - bits);
}

template <typename Visit>
void ScanArm(std::string_view code, uint64_t start, Visit visit) {
  constexpr uint64_t kPage = 4096;
  std::array<uint64_t, 32> pages{};  // What adrp last put into each register.
  for (size_t at = 0; at + 4 <= code.size(); at += 4) {
    const uint32_t word = Int32At(code, at);
    const uint64_t here = start + at;
    const int64_t distance = SignExtend((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3), 21);
    if ((word & 0x9f000000) == 0x90000000) {  // adrp
      pages[word & 31] = here / kPage * kPage + distance * kPage;
    } else if ((word & 0x9f000000) == 0x10000000) {  // adr
      visit(here, here + distance);
    } else if ((word & 0xffc00000) == 0x91000000) {  // add
      visit(here, pages[word >> 5 & 31] + (word >> 10 & 0xfff));
      if ((word >> 5 & 31) == (word & 31)) pages[word & 31] = 0;
    } else if ((word & 0x7c000000) == 0x14000000) {  // b, bl
      visit(here, here + SignExtend(word, 26) * 4);
    }
  }
}

}  // namespace

std::unordered_map<uint64_t, uint64_t> FindReferences(const ElfFile& file,
                                                      const std::vector<AddressRange>& functions) {
  std::unordered_map<uint64_t, uint64_t> references;
  const auto visit = [&](uint64_t instruction, uint64_t target) {
    const auto function = std::ranges::lower_bound(functions, target, {}, &AddressRange::begin);
    if (function != functions.end() && function->begin == target && !function->Holds(instruction)) {
      references.emplace(target, instruction);
    }
  };
  GElf_Ehdr header{};
  gelf_getehdr(file.elf(), &header);
  for (const ElfFile::Section& section : file.sections()) {
    if ((section.header.sh_flags & SHF_EXECINSTR) == 0) continue;
    const uint64_t start = section.header.sh_addr;
    if (header.e_machine == EM_X86_64) {
      ScanX86(section.Content(), start, !file.is_position_independent(), visit);
    } else if (header.e_machine == EM_AARCH64) {
      ScanArm(section.Content(), start, visit);
    }
  }
  return references;
}

}  // namespace tally::pprof
