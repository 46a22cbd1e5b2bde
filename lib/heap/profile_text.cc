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

void AppendTemporaries(Buffer& out, const MappedVector<Row>& rows) {
  out << "# temporaries\n";
  for (size_t index = 0; index < rows.size(); ++index) {
    const Counts& counts = rows[index].counts;
    if (counts.temporary_objects == 0) continue;
    out << "# temporary " << index << ' ' << counts.temporary_objects << ' '
        << counts.immediate_objects << '\n';
  }
}

// A stack is named by one of its rows.
bool AppendHistory(Buffer& out, const Contents& contents) {
  using StackAndRow = std::pair<StackId, uint32_t>;
  MappedVector<StackAndRow> by_stack;
  for (const Row& row : contents.rows) by_stack.Push({row.stack, by_stack.size()});
  std::ranges::sort(by_stack);
  const auto append = [&](std::string_view keyword, const Snapshot& snapshot) {
    out << keyword << snapshot.time << ' ' << snapshot.bytes << ' ' << snapshot.highest;
    for (const Share& share : snapshot.largest) {
      const auto* found = std::ranges::lower_bound(by_stack, StackAndRow(share.stack, 0));
      if (share.bytes == 0 || found == by_stack.end() || found->first != share.stack) continue;
      out << ' ' << found->second << ':' << share.bytes;
    }
    out << '\n';
  };
  append("# peak ", *contents.peak);
  for (const Snapshot& snapshot : contents.history) append("# snapshot ", snapshot);
  return !by_stack.failed() && !contents.history.failed();
}

}  // namespace

bool AppendProfile(Buffer& out, std::string_view tag, Contents& contents) {
  MappedVector<Row>& rows = contents.rows;
  std::ranges::sort(rows, {}, [](const Row& row) {
    return std::tuple(-row.counts.bytes, -row.counts.allocated_bytes, row.stack, row.size_range);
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
  if (contents.unrecorded != 0) {
    out << "# lost " << contents.unrecorded << " allocations for lack of memory\n";
  }
  if (contents.has_sizes) out << "# sizes\n";
  if (contents.has_temporaries) AppendTemporaries(out, rows);
  const bool is_whole = !contents.peak || AppendHistory(out, contents);
  out << kEndNote << '\n';
  return is_whole && !out.failed() && !rows.failed();
}

}  // namespace tally::heap
