#include "tools/pprof/symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "tools/pprof/base/strings.h"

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
  std::unique_ptr<ElfFile> file(new ElfFile(path, descriptor, elf));
  return file->type_ == ET_NONE ? nullptr : std::move(file);
}

ElfFile::ElfFile(std::string path, int descriptor, Elf* elf)
    : path_(std::move(path)), descriptor_(descriptor), elf_(elf) {
  GElf_Ehdr header;
  size_t size = 0;
  const char* bytes = elf_rawfile(elf_, &size);
  if (bytes == nullptr || gelf_getehdr(elf_, &header) == nullptr) return;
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
  for (ssize_t i = 0; i < id_size; ++i) {
    build_id_ += fmt::format("{:02x}", static_cast<const unsigned char*>(id)[i]);
  }
}

ElfFile::~ElfFile() {
  elf_end(elf_);
  close(descriptor_);
}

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

bool ElfFile::MayHaveFoldedCode() const {
  const Section* section = FindSection(".comment");
  const Elf_Data* data = section != nullptr ? elf_getdata(section->handle, nullptr) : nullptr;
  if (data == nullptr) return IsLinkedByGold();
  const std::string_view comment(static_cast<const char*>(data->d_buf), data->d_size);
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

void ElfFile::PrepareDebugSections() {
  for (Section& section : sections_) {
    if (!section.name.starts_with(".debug_")) continue;
    for (const std::string_view unused :
         {".debug_loc", ".debug_mac", ".debug_frame", ".debug_pub"}) {
      if (section.name.starts_with(unused)) section.header.sh_type = SHT_NOBITS;
    }
    if (section.header.sh_type != SHT_NOBITS && (section.header.sh_flags & SHF_COMPRESSED) != 0) {
      Inflate(section);
    }
    gelf_update_shdr(section.handle, &section.header);
  }
}

void ElfFile::Inflate(Section& section) {
  constexpr uint64_t kBestRatio = 1032;  // Of the deflate format.
  GElf_Chdr header;
  if (gelf_getchdr(section.handle, &header) == nullptr || header.ch_type != ELFCOMPRESS_ZLIB)
    return;
  Elf_Data* raw = elf_rawdata(section.handle, nullptr);
  Elf_Data* data = elf_getdata(section.handle, nullptr);
  if (raw == nullptr || data == nullptr || header.ch_size / kBestRatio > raw->d_size) return;
  const size_t skip = gelf_fsize(elf_, ELF_T_CHDR, 1, EV_CURRENT);
  std::unique_ptr<char[]> content(new char[header.ch_size]);  // make_unique would zero it.
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater || libdeflate_zlib_decompress(inflater.get(), static_cast<char*>(raw->d_buf) + skip,
                                              raw->d_size - skip, content.get(), header.ch_size,
                                              nullptr) != LIBDEFLATE_SUCCESS) {
    return;
  }
  for (Elf_Data* each : {raw, data}) {  // Which of them libdw reads depends on its version.
    each->d_buf = content.get();
    each->d_size = header.ch_size;
    each->d_type = ELF_T_BYTE;
  }
  section.header.sh_flags &= ~uint64_t{SHF_COMPRESSED};
  inflated_.push_back(std::move(content));
}

std::unique_ptr<ElfFile> ElfFile::OpenDebugFile(const std::vector<std::string>& debug_roots) const {
  for (const std::string& root : debug_roots) {
    if (build_id_.empty()) break;
    auto file = Open(BuildIdPath(root, build_id_));
    if (file && file->build_id_ == build_id_) return file;
  }
  GElf_Word checksum = 0;
  const char* link = dwelf_elf_gnu_debuglink(elf_, &checksum);
  if (link == nullptr) return nullptr;
  std::error_code ignored;
  const std::string folder = std::filesystem::canonical(path_, ignored).parent_path();
  std::vector<std::string> folders = {folder, folder + "/.debug"};
  for (const std::string& root : debug_roots) folders.insert(folders.end(), {root + folder, root});
  for (const std::string& candidate : folders) {
    auto file = Open(candidate + "/" + link);
    if (!file || file->build_id_ != build_id_ || file->bytes_.size() == bytes_.size()) continue;
    const std::string_view bytes = file->bytes_;
    if (!build_id_.empty() || libdeflate_crc32(0, bytes.data(), bytes.size()) == checksum)
      return file;
  }
  return nullptr;
}

std::string_view DebugSection(Elf* elf, std::string_view name) {
  for (const ElfFile::Section& section : ListSections(elf)) {
    std::string_view rest = section.name;
    if (!(Consume(rest, ".debug_") || Consume(rest, ".zdebug_")) || rest != name) continue;
    const Elf_Data* data = elf_getdata(section.handle, nullptr);
    if (data != nullptr && data->d_buf != nullptr)
      return {static_cast<const char*>(data->d_buf), data->d_size};
  }
  return {};
}

std::string BuildIdPath(const std::string& root, const std::string& build_id) {
  const size_t split = std::min<size_t>(2, build_id.size());
  return fmt::format("{}/.build-id/{}/{}.debug", root, build_id.substr(0, split),
                     build_id.substr(split));
}

}  // namespace tally::pprof
