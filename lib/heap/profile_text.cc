#include "lib/heap/profile_text.h"

#include <algorithm>
#include <tuple>

#include "lib/format/mappings.h"

namespace tally::heap {
namespace {

// Readers cannot take a negative count, which a thread that fork left behind could cause.
Digits Column(int64_t count, int width) {
  return {static_cast<uint64_t>(std::max<int64_t>(count, 0)), 10, width, ' '};
}

void AppendCounts(Buffer& out, const Counts& counts) {
  out << Column(counts.objects, 6) << ": " << Column(counts.bytes, 8) << " ["
      << Column(counts.allocated_objects, 6) << ": " << Column(counts.allocated_bytes, 8) << "] @";
}

}  // namespace

bool AppendProfile(Buffer& out, std::string_view tag, MappedVector<Row>& rows,
                   uint64_t unrecorded) {
  std::ranges::sort(rows, {}, [](const Row& row) {
    return std::tuple(-row.counts.bytes, -row.counts.allocated_bytes, row.stack);
  });
  Counts total;
  for (const Row& row : rows) total += row.counts;
  out << "heap profile: ";
  AppendCounts(out, total);
  out << ' ' << tag << '\n';

  int64_t cut_short = 0;
  for (const Row& row : rows) {
    const Stack& stack = *FindStack(row.stack);
    if (stack.depth == kMaxDepth) cut_short += row.counts.allocated_objects;
    AppendCounts(out, row.counts);
    stack.ForEachFrame([&](uintptr_t frame) { out << " 0x" << Hex{frame, 8}; });
    out << '\n';
  }

  out << "\nMAPPED_LIBRARIES:\n" << kBeginNote << '\n';
  AppendMappingLines(out);
  if (cut_short != 0) {
    out << "# lost " << cut_short << " stacks' frames beyond " << kMaxDepth << '\n';
  }
  if (const uint64_t reduced = StacksReducedToCaller()) {
    out << "# lost " << reduced << " stacks' outer frames, there being too many stacks\n";
  }
  if (unrecorded != 0) out << "# lost " << unrecorded << " allocations for lack of memory\n";
  out << kEndNote << '\n';
  return !out.failed() && !rows.failed();
}

}  // namespace tally::heap
