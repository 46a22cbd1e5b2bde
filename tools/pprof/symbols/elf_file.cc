#include "tools/pprof/symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "tools/pprof/base/strings.h"
#include "tools/pprof/symbols/decompress.h"

namespace tally::pprof {
namespace {

constexpr uint64_t kLargestPage = 64 << 10;

std::vector<ElfFile::Section> ListSections(Elf* elf) {
  std::vector<ElfFile::Section> sections;
  size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf, handle)) != nullptr;) {
    ElfFile::Section& section = sections.emplace_back(ElfFile::Section{handle, {}, {}});
    gelf_getshdr(handle, &section.header);
    if (const char* name = elf_strptr(elf, names, section.header.sh_name)) section.name = name;
  }
  return sections;
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::Open(const std::string& path) {
  // A profile may name anything, and opening a device or a pipe can block or have effects.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  elf_version(EV_CURRENT);
  Elf* elf = elf_begin(descriptor, ELF_C_READ_MMAP_PRIVATE, nullptr);
  // With split DWARF there may be more files than descriptors.
  if (elf != nullptr) elf_cntl(elf, ELF_C_FDREAD);
  close(descriptor);
  std::unique_ptr<ElfFile> file(new ElfFile(path));
  return file->Read(elf) ? std::move(file) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::FromImage(std::string path, std::string image) {
  std::unique_ptr<ElfFile> file(new ElfFile(std::move(path)));
  file->image_ = std::move(image);
  elf_version(EV_CURRENT);
  return file->Read(elf_memory(file->image_.data(), file->image_.size())) ? std::move(file)
                                                                          : nullptr;
}

bool ElfFile::Read(Elf* elf) {
  elf_ = elf;
  GElf_Ehdr header;
  size_t size = 0;
  const char* bytes = elf_rawfile(elf_, &size);
  if (bytes == nullptr || gelf_getehdr(elf_, &header) == nullptr) return false;
  bytes_ = {bytes, size};
  type_ = header.e_type;
  is_cut_off_ = header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize > size;

  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf_, i, &segment) != nullptr; ++i) {
    if (segment.p_type == PT_GNU_EH_FRAME) unwind_table_ = segment;
    if (segment.p_type != PT_LOAD) continue;
    loaded_.push_back(segment);
    if ((segment.p_flags & PF_X) != 0) code_.push_back(segment);
  }

  sections_ = ListSections(elf_);
  const void* id = nullptr;
  const ssize_t id_size = dwelf_elf_gnu_build_id(elf_, &id);
  if (id_size > 0)
    build_id_ = HexDigits({static_cast<const char*>(id), static_cast<size_t>(id_size)});
  return type_ != ET_NONE;
}

ElfFile::~ElfFile() { elf_end(elf_); }

// Each segment has its own distance between offset and address, and with lld they share pages, so
// only the segment that holds the offset can convert it.
std::optional<uint64_t> ElfFile::AddressOfOffset(uint64_t offset) const {
  for (const GElf_Phdr& segment : code_) {
    if (offset - segment.p_offset < segment.p_memsz) {
      return offset - segment.p_offset + segment.p_vaddr;
    }
  }
  return std::nullopt;
}

// A mapping begins at a page's start, which may lie before the code.
std::optional<uint64_t> ElfFile::BiasOf(uint64_t start, uint64_t offset) const {
  for (const GElf_Phdr& segment : code_) {
    if (offset + kLargestPage > segment.p_offset && offset < segment.p_offset + segment.p_memsz) {
      return start - offset + segment.p_offset - segment.p_vaddr;
    }
  }
  return std::nullopt;
}

bool ElfFile::MayHaveFoldedCode() const {
  const std::string_view comment = Content(".comment");
  return IsLinkedByGold() || Contains(comment, "LLD") || Contains(comment, "mold");
}

bool ElfFile::IsCode(uint64_t address) const {
  return std::any_of(code_.begin(), code_.end(), [&](const GElf_Phdr& segment) {
    return address - segment.p_vaddr < segment.p_memsz;
  });
}

bool ElfFile::CouldMap(uint64_t offset, uint64_t size) const {
  return std::any_of(code_.begin(), code_.end(), [&](const GElf_Phdr& segment) {
    return offset + kLargestPage > segment.p_offset &&
           offset + size < segment.p_offset + segment.p_memsz + kLargestPage;
  });
}

std::optional<int32_t> ElfFile::Int32At(uint64_t address) const {
  for (const GElf_Phdr& segment : loaded_) {
    const uint64_t offset = address - segment.p_vaddr + segment.p_offset;
    int32_t value = 0;
    if (address - segment.p_vaddr < segment.p_filesz && offset < bytes_.size() - sizeof value) {
      std::memcpy(&value, bytes_.data() + offset, sizeof value);
      return value;
    }
  }
  return std::nullopt;
}

// .eh_frame_hdr is a version, three encodings, a pointer, a count, and sorted pairs of function and
// entry. All linkers write the same encodings; libdw does not give the extent of an entry.
std::optional<AddressRange> ElfFile::UnwindRange(uint64_t address) const {
  if (!unwind_table_) return std::nullopt;
  constexpr int32_t kHeader = 1 | (DW_EH_PE_pcrel | DW_EH_PE_sdata4) << 8 | DW_EH_PE_udata4 << 16 |
                              (DW_EH_PE_datarel | DW_EH_PE_sdata4) << 24;
  const uint64_t table = unwind_table_->p_vaddr;
  if (Int32At(table) != kHeader) return std::nullopt;
  const auto field = [&](uint64_t pair, int which) {
    return table + Int32At(table + 12 + pair * 8 + which * 4).value_or(0);
  };
  uint32_t low = 0;
  uint32_t high = Int32At(table + 8).value_or(0);
  while (low < high) {
    const uint32_t middle = low + (high - low) / 2;
    if (field(middle, 0) <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == 0) return std::nullopt;
  const uint64_t begin = field(low - 1, 0);
  const AddressRange range{begin, begin + Int32At(field(low - 1, 1) + 12).value_or(0)};
  return range.Holds(address) ? std::optional(range) : std::nullopt;
}

const ElfFile::Section* ElfFile::FindSection(std::string_view name) const {
  for (const Section& section : sections_) {
    if (section.name == name && section.header.sh_type != SHT_NOBITS) return &section;
  }
  return nullptr;
}

std::string_view ElfFile::Section::Content() const {
  const Elf_Data* data = elf_getdata(handle, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

void ElfFile::Section::SetContent(std::string_view content) const {
  // Which of them libdw reads depends on its version.
  for (Elf_Data* data : {elf_rawdata(handle, nullptr), elf_getdata(handle, nullptr)}) {
    if (data == nullptr) continue;
    data->d_buf = const_cast<char*>(content.data());
    data->d_size = content.size();
    data->d_type = ELF_T_BYTE;
  }
}

std::string_view ElfFile::Section::DebugName() const {
  std::string_view rest = name;
  return Consume(rest, ".debug_") || Consume(rest, ".zdebug_") ? rest : "";
}

std::string_view ElfFile::Content(std::string_view name) const {
  const Section* section = FindSection(name);
  return section != nullptr ? section->Content() : "";
}

std::string_view ElfFile::DebugContent(std::string_view debug_name) const {
  const auto section = std::ranges::find(sections_, debug_name, &Section::DebugName);
  return section != sections_.end() ? section->Content() : "";
}

std::string ElfFile::PrepareDebugSections() {
  for (Section& section : sections_) {
    const std::string_view name = section.DebugName();
    if (name.empty()) continue;
    for (const std::string_view unused : {"loc", "mac", "frame", "pub", "gnu_pub", "names"}) {
      if (name.starts_with(unused)) section.header.sh_type = SHT_NOBITS;
    }
    if (section.header.sh_type != SHT_NOBITS) {
      const std::string problem = Decompress(section);
      if (!problem.empty()) return fmt::format("{} {}", section.name, problem);
    }
    gelf_update_shdr(section.handle, &section.header);
  }
  return "";
}

std::string ElfFile::Decompress(Section& section) {
  constexpr const char* kDamaged = "is damaged";
  constexpr GElf_Word kZstd = 2;               // Newer than glibc 2.36.
  if (section.name.starts_with(".zdebug_")) {  // GNU's earlier way.
    if (elf_compress_gnu(section.handle, 0, 0) < 0) return kDamaged;
    gelf_getshdr(section.handle, &section.header);
  }
  if ((section.header.sh_flags & SHF_COMPRESSED) == 0) return "";
  GElf_Chdr header;
  const Elf_Data* raw = elf_rawdata(section.handle, nullptr);
  if (raw == nullptr || gelf_getchdr(section.handle, &header) == nullptr) return kDamaged;
  if (header.ch_type != ELFCOMPRESS_ZLIB && header.ch_type != kZstd) {
    return fmt::format("is compressed in the unknown format {}", header.ch_type);
  }
  std::string_view packed(static_cast<const char*>(raw->d_buf), raw->d_size);
  packed.remove_prefix(gelf_fsize(elf_, ELF_T_CHDR, 1, EV_CURRENT));
  auto content = (header.ch_type == kZstd ? UnpackZstd : UnpackZlib)(packed, header.ch_size);
  if (!content) return kDamaged;
  section.SetContent({content.get(), header.ch_size});
  section.header.sh_flags &= ~uint64_t{SHF_COMPRESSED};
  decompressed_.push_back(std::move(content));
  return "";
}

std::string_view DebugSection(Elf* elf, std::string_view name) {
  for (const ElfFile::Section& section : ListSections(elf)) {
    if (section.DebugName() == name) return section.Content();
  }
  return {};
}

std::string HexDigits(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return digits;
}

}  // namespace tally::pprof
