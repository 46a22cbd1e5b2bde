#include "tools/pprof/symbols/assembled_dwarf.h"

#include <cstring>
#include <string>
#include <vector>

namespace tally::pprof {
namespace {

template <typename Header>
void Append(std::string& image, Header header, Elf_Type type, unsigned char byte_order) {
  Elf_Data data{};
  data.d_buf = &header;
  data.d_type = type;
  data.d_version = EV_CURRENT;
  data.d_size = sizeof header;
  elf64_xlatetof(&data, &data, byte_order);
  image.append(reinterpret_cast<const char*>(&header), sizeof header);
}

// An ELF file in which each section holds the list of the sections' names.
std::string ImageWith(const std::vector<std::string_view>& sections, unsigned char byte_order) {
  Elf64_Ehdr header{};
  std::memcpy(header.e_ident, ELFMAG, SELFMAG);
  header.e_ident[EI_CLASS] = ELFCLASS64;
  header.e_ident[EI_DATA] = byte_order;
  header.e_version = header.e_ident[EI_VERSION] = EV_CURRENT;
  header.e_type = ET_REL;
  header.e_shoff = header.e_ehsize = sizeof header;
  header.e_shentsize = sizeof(Elf64_Shdr);
  header.e_shnum = sections.size() + 2;
  header.e_shstrndx = header.e_shnum - 1;
  std::string image;
  Append(image, header, ELF_T_EHDR, byte_order);
  Append(image, Elf64_Shdr{}, ELF_T_SHDR, byte_order);

  std::string names(1, '\0');
  for (const std::string_view name : sections) names.append(name).push_back('\0');
  Elf64_Shdr section{};
  section.sh_name = 1;
  section.sh_type = SHT_PROGBITS;
  section.sh_offset = header.e_shoff + header.e_shnum * sizeof section;
  section.sh_size = names.size();
  for (const std::string_view name : sections) {
    Append(image, section, ELF_T_SHDR, byte_order);
    section.sh_name += name.size() + 1;
  }
  section.sh_name = 0;
  section.sh_type = SHT_STRTAB;
  Append(image, section, ELF_T_SHDR, byte_order);
  return image + names;
}

}  // namespace

AssembledDwarf::AssembledDwarf(const std::vector<Section>& sections, bool is_big_endian) {
  // libdw refuses a file of mere strings, as dwz may make, unless it also has frames.
  std::vector<std::string_view> names = {".debug_frame"};
  for (const Section& section : sections) {
    if (!section.content.empty()) names.push_back(section.name);
  }
  file_ = ElfFile::FromImage("", ImageWith(names, is_big_endian ? ELFDATA2MSB : ELFDATA2LSB));
  if (!file_) return;
  for (const Section& section : sections) {
    if (const auto* own = file_->FindSection(section.name)) own->SetContent(section.content);
  }
  dwarf_.reset(dwarf_begin_elf(file_->elf(), DWARF_C_READ, nullptr));
}

}  // namespace tally::pprof
