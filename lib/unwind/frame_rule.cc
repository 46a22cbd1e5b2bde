#include "lib/unwind/frame_rule.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>

#include "lib/base/arena.h"
#include "lib/base/cpu.h"
#include "lib/base/program_section.h"

namespace tally {
namespace {

using Kind = FrameRule::Kind;
using Saved = FrameRule::Saved;

// Pointer encodings (DW_EH_PE_*).
constexpr uint8_t kPcRelative = 0x10;
constexpr uint8_t kIndexEntryEncoding = 0x3b;  // 32 bits, signed, from the start of the index.

// Expression operators (DW_OP_*).
constexpr uint8_t kDereference = 0x06;
constexpr uint8_t kRegisterBase = 0x70;

// A cursor within fixed bounds. Past them it reads zeros and stays failed.
class Reader {
 public:
  Reader(uintptr_t start, uintptr_t end) : start_(start), at_(start), end_(end) {}

  bool ok() const { return at_ >= start_ && at_ <= end_; }
  bool done() const { return !ok() || at_ == end_; }
  uintptr_t position() const { return at_; }
  void Fail() { at_ = 0; }

  Reader At(uintptr_t position) const {
    Reader moved = *this;
    moved.at_ = position;
    return moved;
  }

  // Splits off the next `size` bytes.
  Reader Take(uint64_t size) {
    if (!ok() || size > end_ - at_) {
      Fail();
      return *this;
    }
    at_ += size;
    return {at_ - size, at_};
  }

  template <typename T>
  T Fixed() {
    T value = 0;
    const Reader bytes = Take(sizeof value);
    if (ok()) std::memcpy(&value, reinterpret_cast<const void*>(bytes.at_), sizeof value);
    return value;
  }
  uint8_t Byte() { return Fixed<uint8_t>(); }
  uint64_t Unsigned() { return Leb128(false); }
  int64_t Signed() { return static_cast<int64_t>(Leb128(true)); }

  uintptr_t Pointer(uint8_t encoding) {
    const uintptr_t base = (encoding & 0x70) == kPcRelative ? at_ : 0;
    switch (encoding & 0x0f) {
      case 0x01:
        return base + Unsigned();
      case 0x02:
        return base + Fixed<uint16_t>();
      case 0x03:
        return base + Fixed<uint32_t>();
      case 0x09:
        return base + Signed();
      case 0x0a:
        return base + Fixed<int16_t>();
      case 0x0b:
        return base + Fixed<int32_t>();
      default:
        return base + Fixed<uint64_t>();
    }
  }

 private:
  uint64_t Leb128(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64;) {
      const uint8_t byte = Byte();
      value |= uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0 && shift < 64) value |= ~uint64_t{0} << shift;
      break;
    }
    return value;
  }

  uintptr_t start_;
  uintptr_t at_;
  uintptr_t end_;
};

// A common information entry: what many functions share.
struct Common {
  uint64_t code_factor;
  int64_t data_factor;
  uint64_t return_column;
  uint8_t pointer_encoding;
  bool has_augmentation;
  Reader instructions;
};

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

// Runs call-frame instructions up to one address, following three registers only.
class Interpreter {
 public:
  Interpreter(const Common& common, uintptr_t function_start, uintptr_t pc)
      : common_(common), location_(function_start), pc_(pc) {
    Run(common.instructions);
    initial_ = row_;
  }

  void Run(Reader code) {
    while (!code.done() && location_ <= pc_) Execute(code.Byte(), code);
    failed_ |= !code.ok();
  }

  FrameRule Result(uintptr_t function_start, uintptr_t function_end) const {
    Kind kind = row_.return_address.outermost ? Kind::kOutermost : row_.kind;
    if (failed_ || row_.return_address.lost) kind = Kind::kUnknown;
    return {kind,
            row_.cfa_register,
            row_.return_address.saved,
            row_.frame_pointer.saved,
            row_.cfa_offset,
            row_.return_address.offset,
            row_.frame_pointer.offset,
            function_start,
            function_end};
  }

 private:
  struct Column {
    int32_t offset = 0;
    Saved saved = Saved::kInRegister;
    bool lost = false;
    bool outermost = false;
  };
  struct Row {
    Kind kind = Kind::kUnknown;
    uint8_t cfa_register = 0;
    int32_t cfa_offset = 0;
    Column return_address;
    Column frame_pointer;
  };

  void Execute(uint8_t operation, Reader& code) {
    const uint8_t operand = operation & 0x3f;
    switch (operation >> 6) {
      case 1:  // advance_loc
        return Advance(operand);
      case 2:  // offset
        return SaveAtCfa(operand, static_cast<int64_t>(code.Unsigned()));
      case 3:  // restore
        return Restore(operand);
      default:
        return ExecuteExtended(operation, code);
    }
  }

  void ExecuteExtended(uint8_t operation, Reader& code) {
    constexpr uint32_t kTakesRegisterFirst = 0b0111'0111'0011'0011'1110'0000;
    const bool takes_register = operation < 32 && (kTakesRegisterFirst >> operation & 1) != 0;
    const uint64_t number = takes_register ? code.Unsigned() : 0;
    switch (operation) {
      case 0x00:  // nop
      case 0x2d:  // AARCH64_negate_ra_state: signatures are always stripped.
        return;
      case 0x01:  // set_loc
        location_ = code.Pointer(common_.pointer_encoding);
        return;
      case 0x02:  // advance_loc1
        return Advance(code.Byte());
      case 0x03:  // advance_loc2
        return Advance(code.Fixed<uint16_t>());
      case 0x04:  // advance_loc4
        return Advance(code.Fixed<uint32_t>());
      case 0x05:  // offset_extended
        return SaveAtCfa(number, static_cast<int64_t>(code.Unsigned()));
      case 0x06:  // restore_extended
        return Restore(number);
      case 0x07:  // undefined
        return Set(number, {.outermost = true});
      case 0x08:  // same_value
        return Set(number, {});
      case 0x09:  // register
      case 0x14:  // val_offset
      case 0x15:  // val_offset_sf
        code.Unsigned();
        return Set(number, {.lost = true});
      case 0x0a:  // remember_state
        if (remembered_count_ == std::size(remembered_)) return code.Fail();
        remembered_[remembered_count_++] = row_;
        return;
      case 0x0b:  // restore_state
        if (remembered_count_ == 0) return code.Fail();
        row_ = remembered_[--remembered_count_];
        return;
      case 0x0c:  // def_cfa
        return DefineCfa(number, static_cast<int64_t>(code.Unsigned()));
      case 0x0d:  // def_cfa_register
        return DefineCfa(number, row_.cfa_offset);
      case 0x0e:  // def_cfa_offset
        row_.cfa_offset = static_cast<int32_t>(code.Unsigned());
        return;
      case 0x0f:  // def_cfa_expression
        return DefineCfaByExpression(code.Take(code.Unsigned()));
      case 0x10:  // expression
        return SaveByExpression(number, code.Take(code.Unsigned()));
      case 0x11:  // offset_extended_sf
        return SaveAtCfa(number, code.Signed());
      case 0x12:  // def_cfa_sf
        return DefineCfa(number, Scaled(code.Signed()));
      case 0x13:  // def_cfa_offset_sf
        row_.cfa_offset = Scaled(code.Signed());
        return;
      case 0x16:  // val_expression
        code.Take(code.Unsigned());
        return Set(number, {.lost = true});
      case 0x2e:  // GNU_args_size
        code.Unsigned();
        return;
      default:
        return code.Fail();
    }
  }

  int32_t Scaled(int64_t factored) const {
    return static_cast<int32_t>(static_cast<uint64_t>(factored) * common_.data_factor);
  }
  void Advance(uint64_t factored) { location_ += factored * common_.code_factor; }

  void Set(uint64_t number, const Column& column) {
    if (number == common_.return_column) row_.return_address = column;
    if (number == cpu::kFrameRegister) row_.frame_pointer = column;
  }
  void SaveAtCfa(uint64_t number, int64_t factored) {
    Set(number, {Scaled(factored), Saved::kAtCfa});
  }
  void Restore(uint64_t number) {
    Set(number, number == cpu::kFrameRegister ? initial_.frame_pointer : initial_.return_address);
  }

  void DefineCfa(uint64_t number, int64_t offset, Kind kind = Kind::kOrdinary) {
    row_.kind = kind;
    row_.cfa_register = static_cast<uint8_t>(number);
    row_.cfa_offset = static_cast<int32_t>(offset);
  }

  // Compilers and linkers emit two expressions: one for a realigned stack, one for x86's PLT.
  void DefineCfaByExpression(Reader expression) {
    const uint8_t base = expression.Byte() - kRegisterBase;
    const int64_t offset = expression.Signed();
    const uint8_t next = expression.Byte();
    constexpr uint8_t kFromInstructionPointer = kRegisterBase + 16;
    if (next == kDereference && expression.done()) {
      DefineCfa(base, offset, Kind::kIndirect);
    } else if (next == kFromInstructionPointer) {
      const bool has_pushed_index = pc_ % 16 >= 11;
      DefineCfa(base, offset + (has_pushed_index ? 8 : 0));
    } else {
      row_.kind = Kind::kUnknown;
    }
  }

  void SaveByExpression(uint64_t number, Reader expression) {
    const bool from_frame_pointer = expression.Byte() == kRegisterBase + cpu::kFrameRegister;
    const auto offset = static_cast<int32_t>(expression.Signed());
    Set(number, {offset, Saved::kAtFramePointer, !from_frame_pointer || !expression.done()});
  }

  const Common& common_;
  uintptr_t location_;
  uintptr_t pc_;
  Row row_;
  Row initial_;
  Row remembered_[4];
  size_t remembered_count_ = 0;
  bool failed_ = false;
};

Reader SegmentAround(const Module& module, uintptr_t address) {
  for (const auto& segment : module.segments) {
    const uintptr_t start = module.bias + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && address - start < segment.p_filesz) {
      return Reader(start, start + segment.p_filesz).At(address);
    }
  }
  return Reader(1, 1).At(0);
}

// A frame description entry: one function's rules.
struct Description {
  Common common;
  uintptr_t start;
  uintptr_t size;
  Reader rest;
};

// Takes the next entry of the section. Nothing if that is a common one, or is wrong.
std::optional<Description> TakeDescription(Reader& section) {
  Reader entry = section.Take(section.Fixed<uint32_t>());
  const uintptr_t link_position = entry.position();
  const auto link = entry.Fixed<uint32_t>();
  const auto common = ReadCommon(section.At(link_position - link));
  if (!entry.ok() || link == 0 || !common) return std::nullopt;
  const uintptr_t start = entry.Pointer(common->pointer_encoding);
  const uintptr_t size = entry.Pointer(common->pointer_encoding & 0x0f);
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

FrameRule ReadFrameRule(const Module& module, uintptr_t pc) {
  Reader segment = SegmentAround(module, FindEntry(module, pc));
  auto description = TakeDescription(segment);
  if (!description || pc - description->start >= description->size) return {};
  auto& [common, start, size, entry] = *description;
  if (common.has_augmentation) entry.Take(entry.Unsigned());
  Interpreter interpreter(common, start, pc);
  interpreter.Run(entry);
  return interpreter.Result(start, start + size);
}

}  // namespace tally
