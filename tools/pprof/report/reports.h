// Every report is a function from a view to text or bytes. None of them prints anything.
#pragma once

#include <cstdint>
#include <string>

#include "tools/pprof/report/view.h"

namespace tally::pprof {

class Binaries;

// gperftools' table, with three more columns if there are calls.
std::string TextReport(const View& view, size_t max_rows = SIZE_MAX);
// The line above it; empty if there is nothing at all.
std::string TotalLine(const View& view);
// What --focus and --ignore have left.
std::string FilterLines(const View& view);
std::string JsonReport(const View& view);

// In the layouts of Go's pprof.
std::string TopReport(const View& view);
std::string TreeReport(const View& view);
std::string PeekReport(const View& view, const std::string& pattern);
std::string TracesReport(const View& view);
std::string TagsReport(const View& view);
std::string CommentsReport(const View& view);

std::string ThreadsReport(const View& view);

// Their views must be made with ValueUse::kAll.
std::string LocksReport(const View& view);
std::string TimelineReport(const View& view);
std::string TraceEventsReport(const View& view);
std::string SpeedscopeTimelineReport(const View& view);

// Annotated source, assembly, and both as a web page. Empty if no function matches.
std::string ListReport(const View& view, const std::string& pattern);
std::string DisassemblyReport(const View& view, const std::string& pattern, Binaries& binaries);
std::string WebListReport(const View& view, const std::string& pattern, Binaries& binaries);

struct Dot {
  std::string text;
  std::string notice;  // On what was left out, for standard error; may be empty.
};
// Fails if there is no node to draw.
Dot DotReport(const View& view);

// For other tools.
std::string CallgrindReport(const View& view);
std::string CollapsedReport(const View& view);
std::string SpeedscopeReport(const View& view);
// These two hold all the values, so their views must be made with ValueUse::kAll.
std::string RawReport(const View& view);
std::string ProtoReport(const View& view);

// Advice on what counting costs. The hint is empty unless the cost is high.
std::string OverheadHint(const Profile& profile);
std::string SuggestExcludes(const View& view);

// Empty unless much of the profile is in one file's code that has no symbols.
std::string NamelessCodeHint(const Profile& profile);

// Warns of what the profiler has lost or has warned of, and gives those two hints.
void WarnOfFlaws(const Profile& profile);

}  // namespace tally::pprof
