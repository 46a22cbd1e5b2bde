#include "lib/unwind/frame_entries.h"

#include <algorithm>
#include <atomic>

#include "lib/base/arena.h"
#include "lib/base/program_section.h"

namespace tally::dwarf {
namespace {

constexpr uint8_t kIndexEntryEncoding = 0x3b;  // 32 bits, signed, from the start of the index.

std::optional<Common> ReadCommon(Reader at) {
  Reader entry = at.Take(at.Fixed<uint32_t>());
  if (entry.Fixed<uint32_t>() != 0) return std::nullopt;
  const uint8_t version = entry.Byte();
  Reader letters = entry;
  while (entry.Byte() != 0) continue;
  Common common = {
      entry.Unsigned(),      entry.Signed(), version == 1 ? entry.Byte() : entry.Unsigned(), 0,
      letters.Byte() == 'z', entry};
  if (common.has_augmentation) {
    Reader data = entry.Take(entry.Unsigned());
    for (uint8_t letter; (letter = letters.Byte()) != 0;) {
      if (letter == 'R') common.pointer_encoding = data.Byte();
      if (letter == 'L') data.Byte();
      if (letter == 'P') data.Pointer(data.Byte());
    }
  }
  common.instructions = entry;
  return entry.ok() ? std::optional(common) : std::nullopt;
}

Reader SegmentAround(const Module& module, uintptr_t address) {
  for (const auto& segment : module.segments) {
    const uintptr_t start = module.bias + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && address - start < segment.p_filesz) {
      return Reader(start, start + segment.p_filesz).At(address);
    }
  }
  return Reader(1, 1).At(0);
}

// Takes the next entry of the section. Nothing if that is a common one, or is wrong.
std::optional<Description> TakeDescription(Reader& section) {
  Reader entry = section.Take(section.Fixed<uint32_t>());
  const uintptr_t link_position = entry.position();
  const auto link = entry.Fixed<uint32_t>();
  const auto common = ReadCommon(section.At(link_position - link));
  if (!entry.ok() || link == 0 || !common) return std::nullopt;
  const uintptr_t start = entry.Pointer(common->pointer_encoding);
  const uintptr_t size = entry.Pointer(common->pointer_encoding & 0x0f);
  if (common->has_augmentation) entry.Take(entry.Unsigned());
  return Description{*common, start, size, entry};
}

// The entries, in the order of their functions.
struct Index {
  struct Row {
    int32_t function;
    int32_t entry;
  };

  uintptr_t base = 0;  // What the rows count from.
  std::span<const Row> rows;
};

Index ReadIndex(const Module& module, uintptr_t address) {
  Reader header = SegmentAround(module, address);
  const uint8_t version = header.Byte();
  const uint8_t pointer_encoding = header.Byte();
  const uint8_t count_encoding = header.Byte();
  if (version != 1 || header.Byte() != kIndexEntryEncoding) return {};
  header.Pointer(pointer_encoding);
  const auto count = static_cast<uint32_t>(header.Pointer(count_encoding));
  const auto* rows =
      reinterpret_cast<const Index::Row*>(header.Take(count * sizeof(Index::Row)).position());
  return header.ok() ? Index{address, {rows, count}} : Index{};
}

Index MakeIndex(const Module& program) {
  constexpr size_t kSmallestEntry = 12;
  const auto header = FindProgramSection(".eh_frame");
  if (!header) return {};
  const uintptr_t base = program.bias + header->sh_addr;
  Reader section = SegmentAround(program, base).Take(header->sh_size);
  const size_t room = section.ok() ? header->sh_size / kSmallestEntry : 0;
  auto* rows = NewArrayForever<Index::Row>(room);
  size_t count = 0;
  while (rows != nullptr && count < room && !section.done()) {
    const auto entry = static_cast<int32_t>(section.position() - base);
    if (const auto description = TakeDescription(section); description && description->size != 0) {
      rows[count++] = {static_cast<int32_t>(description->start - base), entry};
    }
  }
  const auto by_function = [](Index::Row a, Index::Row b) { return a.function < b.function; };
  std::make_heap(rows, rows + count, by_function);  // Needs no stack.
  std::sort_heap(rows, rows + count, by_function);
  return {base, {rows, count}};
}

constinit std::atomic<const Index*> made_index = nullptr;

// GCC asks the linker for no index in a program that is linked with -static.
Index IndexOf(const Module& module) {
  if (const uint8_t* index = UnwindIndexOf(module)) {
    return ReadIndex(module, reinterpret_cast<uintptr_t>(index));
  }
  if (&module != FirstModule()) return {};
  if (made_index == nullptr) made_index = NewForever<Index>(MakeIndex(module));
  return made_index != nullptr ? *made_index : Index{};
}

// The address of the last entry that starts at or before `pc`, or 0.
uintptr_t FindEntry(const Module& module, uintptr_t pc) {
  const Index index = IndexOf(module);
  const auto after = std::ranges::partition_point(
      index.rows, [&](const Index::Row& row) { return index.base + row.function <= pc; });
  return after != index.rows.begin() ? index.base + after[-1].entry : 0;
}

}  // namespace

std::optional<Description> FindDescription(const Module& module, uintptr_t pc) {
  Reader segment = SegmentAround(module, FindEntry(module, pc));
  const auto description = TakeDescription(segment);
  return description && pc - description->start < description->size ? description : std::nullopt;
}

}  // namespace tally::dwarf
