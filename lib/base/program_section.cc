#include "lib/base/program_section.h"

#include "lib/base/file.h"

namespace tally {

std::optional<ElfW(Shdr)> FindProgramSection(std::string_view name) {
  const KeepErrno keep_errno;
  const InputFile file("/proc/thread-self/exe");
  const auto read = [&](auto& value, size_t offset) {
    return file.ReadAt(offset, &value, sizeof value) != 0;
  };
  ElfW(Ehdr) elf = {};
  ElfW(Shdr) names = {};
  if (!read(elf, 0) || !read(names, elf.e_shoff + elf.e_shstrndx * sizeof names)) {
    return std::nullopt;
  }
  for (size_t index = 0; index < elf.e_shnum; ++index) {
    ElfW(Shdr) section = {};
    char text[32] = {};
    if (read(section, elf.e_shoff + index * sizeof section) &&
        read(text, names.sh_offset + section.sh_name) &&
        std::string_view(text, sizeof text).starts_with(name) && text[name.size()] == '\0') {
      return section;
    }
  }
  return std::nullopt;
}

}  // namespace tally
