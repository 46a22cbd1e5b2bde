#include "lib/format/binary_writer.h"

#include <array>

#include "lib/format/mappings.h"

namespace tally {

BinaryWriter::BinaryWriter(Buffer& out, const CpuProfileHeader& header)
    : out_(out), header_(header) {
  AppendWords(
      std::array<uintptr_t, 5>{0, 3, 0, static_cast<uintptr_t>(header.period_ns / 1000), 0});
}

void BinaryWriter::Add(const Row& row) {
  notes_ << "# row " << Hex{row.address} << ' ' << row.name << '\n';
}

void BinaryWriter::Add(const TimeSample& sample) {
  const uint64_t periods =
      header_.extra.wall_is_default ? sample.wall_ns / header_.period_ns : sample.periods;
  if (periods == 0) return;
  AppendWords(std::array<uintptr_t, 2>{periods, sample.stack.size()});
  AppendWords(sample.stack);
}

void BinaryWriter::AddLost(uint64_t count, std::string_view reason) {
  notes_ << "# lost " << count << ' ' << reason << '\n';
}

size_t BinaryWriter::Finish() {
  AppendWords(std::array<uintptr_t, 3>{0, 1, 0});
  const size_t size = out_.size();
  out_ << kBeginNote << '\n';
  AppendMappingLines(out_);
  out_ << "# time " << header_.start_time_ns << ' ' << header_.duration_ns << '\n';
  if (calls_ != 0) AddLost(calls_, "calls, which CPUPROFILE_FORMAT=legacy cannot hold");
  out_ << notes_.view() << kEndNote << '\n';
  return notes_.failed() ? 0 : size;
}

void BinaryWriter::AppendWords(std::span<const uintptr_t> words) {
  out_.Append({reinterpret_cast<const char*>(words.data()), words.size_bytes()});
}

}  // namespace tally
