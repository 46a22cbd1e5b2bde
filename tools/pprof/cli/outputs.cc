#include "tools/pprof/cli/outputs.h"

#include <unistd.h>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/base/process.h"
#include "tools/pprof/cli/prompt.h"
#include "tools/pprof/cli/session.h"
#include "tools/pprof/cli/viewers.h"
#include "tools/pprof/report/latency.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/sizes.h"
#include "tools/pprof/report/states.h"
#include "tools/pprof/symbols/address_list.h"
#include "tools/pprof/web/page.h"
#include "tools/pprof/web/server.h"

namespace tally::pprof {
namespace {

constexpr int kCallsGrew = 3;  // The exit status.

template <std::string (*kReport)(const View&), ValueUse kUse>
int Print(Session& session) {
  session.Write(kReport(session.MakeView(kUse)));
  return 0;
}

int PrintMatches(Session& session, const std::string& report) {
  if (report.empty())
    Warn("no function with samples or calls matches '{}'", session.options.output_argument);
  session.Write(report);
  return 0;
}

template <std::string (*kReport)(const View&, const std::string&), ValueUse kUse>
int PrintMatching(Session& session) {
  return PrintMatches(session, kReport(session.MakeView(kUse), session.options.output_argument));
}

int PrintDisassembly(Session& session) {
  return PrintMatches(session,
                      DisassemblyReport(session.MakeView(ValueUse::kSamples),
                                        session.options.output_argument, session.binaries));
}

int ShowListing(Session& session) {
  const std::string page = WebListReport(session.MakeView(ValueUse::kSamples),
                                         session.options.output_argument, session.binaries);
  if (page.empty()) return PrintMatches(session, page);
  Show(session, page, "html", "");
  return 0;
}

// The call graph in one of Graphviz's formats.
std::string Picture(Session& session, const std::string& format) {
  const Dot dot = DotReport(session.MakeView(ValueUse::kSamples));
  fmt::print(stderr, "{}", dot.notice);
  return format == "dot" ? dot.text : Capture({"dot", "-T" + format}, "graphviz", dot.text);
}

int PrintDot(Session& session) {
  session.Write(Picture(session, "dot"));
  return 0;
}

// Each of these outputs has the name of its format.
int PrintPicture(Session& session) {
  const std::string format(session.options.output->name);
  session.WriteBinary(Picture(session, format), format);
  return 0;
}

// Each of these has the name of its viewer.
int ShowPostScript(Session& session) {
  Show(session, Picture(session, "ps2"), "ps", std::string(session.options.output->name));
  return 0;
}

int ShowInBrowser(Session& session) {
  Show(session, Picture(session, "svg"), "svg", "");
  return 0;
}

int PrintPage(Session& session) {
  session.WriteBinary(WebPage(session.profile(), session.options.report), "html");
  return 0;
}

int ServePage(Session& session) {
  // First, so that a port that is in use is reported before a long wait for the profile.
  PageServer server(session.options.output_argument);
  const std::string page = WebPage(session.profile(), session.options.report);
  fmt::print(stderr, "Serving web UI on {}\n", server.Url());
  if (session.options.opens_browser) OpenBrowser(server.Url());
  server.Serve(page);
  return 1;
}

int PrintLatency(Session& session) {
  const Profile& profile = session.profile();
  session.Write(
      LatencyReport({profile, ForTimedCalls(profile, session.options.report), ValueUse::kTime}));
  return 0;
}

// With that value, unless the user has chosen one or the profile lacks it.
int PrintPreferring(Session& session, const char* value, std::string (*report)(const View&)) {
  const Profile& profile = session.profile();
  ReportOptions options = session.options.report;
  if (options.sample_index.empty() && profile.FindType(value)) options.sample_index = value;
  session.Write(report({profile, options, ValueUse::kTime}));
  return 0;
}

int PrintSizes(Session& session) { return PrintPreferring(session, "alloc_objects", SizesReport); }
int PrintStates(Session& session) { return PrintPreferring(session, "wall", StatesReport); }

int PrintRaw(Session& session) {
  if (session.profile().HasCalls()) Warn("--raw cannot hold calls; --proto can");
  session.WriteBinary(RawReport(session.MakeView(ValueUse::kAll)), "raw");
  return 0;
}

int PrintProto(Session& session) {
  session.WriteBinary(ProtoReport(session.MakeView(ValueUse::kAll)), "pb.gz");
  return 0;
}

int PrintTraceEvents(Session& session) {
  session.WriteBinary(TraceEventsReport(session.MakeView(ValueUse::kAll)), "trace.json");
  return 0;
}

// A timeline has no value to choose, so choosing one asks for its sums.
int PrintSpeedscope(Session& session) {
  const bool is_timeline =
      session.profile().timeline && session.options.report.sample_index.empty();
  session.WriteBinary(is_timeline ? SpeedscopeTimelineReport(session.MakeView(ValueUse::kAll))
                                  : SpeedscopeReport(session.MakeView(ValueUse::kTime)),
                      "speedscope.json");
  return 0;
}

std::string WholeThreads(const View& view) { return TotalLine(view) + ThreadsReport(view); }

std::string WholeText(const View& view) { return TotalLine(view) + TextReport(view); }

int PrintSymbols(Session& session) {
  const Options& options = session.options;
  if (options.arguments.size() != 1) Fail("--symbols needs one argument, the program");
  session.Write(NameAddresses(ReadFile("-"), options.arguments.front(), session.binaries,
                              options.report.granularity == Granularity::kLines));
  return 0;
}

int PrintUsage(Session& session) {
  session.Write(Usage());
  return 0;
}

int PrintVersion(Session& session) {
  session.Write("pprof (part of gperftools 2.0)\nThis is tallyprof " PACKAGE_VERSION ".\n");
  return 0;
}

constexpr Origin kOld = Origin::kGperftools, kNew = Origin::kOther, kNewer = Origin::kSecondRelease;
constexpr ShowsLines kLines = ShowsLines::kAlways, kSites = ShowsLines::kWithCalls,
                     kNoLines = ShowsLines::kNever;

// clang-format off
constexpr Output kOutputs[] = {
  {"text", "", kOld, kNoLines, "table of functions", Print<WholeText, ValueUse::kSamples>},
  {"top", "", kNew, kNoLines, "the same in the layout of Go's pprof, with units",
   Print<TopReport, ValueUse::kTime>},
  {"peek", "RE", kNew, kSites, "callers and callees of the matching functions",
   PrintMatching<PeekReport, ValueUse::kTime>},
  {"tree", "", kNew, kNoLines, "callers and callees of all functions",
   Print<TreeReport, ValueUse::kTime>},
  {"traces", "", kNew, kNoLines, "every stack", Print<TracesReport, ValueUse::kTime>},
  {"threads", "", kNew, kNoLines, "time and calls by thread name",
   Print<WholeThreads, ValueUse::kTime>},
  {"latency", "", kNew, kNoLines, "how long calls took, from CPUPROFILE_TIMING", PrintLatency},
  {"timeline", "", kNewer, kLines, "unusually slow calls and long waits, from CPUPROFILE_TIMELINE",
   Print<TimelineReport, ValueUse::kAll>},
  {"states", "", kNewer, kNoLines, "each function's wall time, by what its threads were doing",
   PrintStates},
  {"locks", "", kNewer, kLines, "contended locks, with who waited and who held them",
   Print<LocksReport, ValueUse::kAll>},
  {"sizes", "", kNewer, kNoLines, "the sizes of each stack's blocks, in a heap profile",
   PrintSizes},
  {"tags", "", kNew, kNoLines, "sums by label", Print<TagsReport, ValueUse::kTime>},
  {"comments", "", kNew, kNoLines, "the profile's comments",
   Print<CommentsReport, ValueUse::kTime>},
  {"list", "RE", kOld, kLines, "annotated source of the matching functions",
   PrintMatching<ListReport, ValueUse::kSamples>},
  {"disasm", "RE", kOld, kNoLines, "their annotated assembly", PrintDisassembly},
  {"weblist", "RE", kNew, kLines, "both, in a browser", ShowListing},
  {"html", "", kNew, kLines, "flame graph, table, graph and source in one file", PrintPage},
  {"http", "[HOST]:[PORT]", kNew, kLines, "serves that page, by default on loopback", ServePage},
  {"dot", "", kOld, kNoLines, "call graph for Graphviz", PrintDot},
  {"svg", "", kOld, kNoLines, "call graph as SVG", PrintPicture},
  {"pdf", "", kOld, kNoLines, "call graph as PDF", PrintPicture},
  {"ps", "", kOld, kNoLines, "call graph as PostScript", PrintPicture},
  {"png", "", kNew, kNoLines, "call graph as PNG", PrintPicture},
  {"gif", "", kOld, kNoLines, "call graph as GIF", PrintPicture},
  {"web", "", kOld, kNoLines, "call graph in a browser", ShowInBrowser},
  {"gv", "", kOld, kNoLines, "call graph in gv", ShowPostScript},
  {"evince", "", kOld, kNoLines, "call graph in evince", ShowPostScript},
  {"callgrind", "", kOld, kLines, "for KCachegrind", Print<CallgrindReport, ValueUse::kSamples>},
  {"collapsed", "", kOld, kNoLines, "a line for each stack, for flame graph tools",
   Print<CollapsedReport, ValueUse::kSamples>},
  {"trace_events", "", kNewer, kNoLines, "the timeline in Chrome's trace format, for Perfetto",
   PrintTraceEvents},
  {"speedscope", "", kNewer, kNoLines, "the timeline, or else the stacks, for speedscope",
   PrintSpeedscope},
  {"proto", "", kNew, kLines, "symbolized profile.proto, which needs no binary", PrintProto},
  {"raw", "", kOld, kNoLines, "symbolized profile in gperftools' format", PrintRaw},
  {"interactive", "", kOld, kLines, "the prompt", RunPrompt},
  {"json", "", kNew, kSites, "all functions and edges, for scripts",
   Print<JsonReport, ValueUse::kTime>},
  {"suggest_excludes", "", kNew, kNoLines, "compiler flags that would remove most counted calls",
   Print<SuggestExcludes, ValueUse::kSamples>},
  {"symbols", "", kOld, kLines, "name the addresses on standard input", PrintSymbols},
  {"help", "", kOld, kNoLines, "this text", PrintUsage},
  {"version", "", kOld, kNoLines, "the version", PrintVersion},
};
// clang-format on

}  // namespace

int Run(Session& session) {
  Options& options = session.options;
  if (!options.gate.subtree.empty() && !options.gate.max_total_growth) {
    Fail("--subtree needs its limit: --max_total_growth=PERCENT");
  }
  if (!options.gate.IsOn()) {
    if (options.output == nullptr) {
      const bool is_terminal = isatty(STDOUT_FILENO) != 0 && options.output_file.empty();
      options.output = FindOutput(is_terminal ? "interactive" : "text");
    }
    return options.output->run(session);
  }
  if (!options.is_comparison) Fail("the gate needs the earlier profile: --diff_base=OLD");
  const Growth growth = CheckGrowth(session.MakeView(ValueUse::kSamples), options.gate);
  if (options.output == nullptr) {
    session.Write(growth.text);
  } else {  // The verdict must not spoil the report.
    fmt::print(stderr, "{}", growth.text);
    options.output->run(session);
  }
  return growth.is_too_much ? kCallsGrew : 0;
}

std::span<const Output> Outputs() { return kOutputs; }

const Output* FindOutput(std::string_view name) {
  for (const Output& output : kOutputs) {
    if (output.name == name) return &output;
  }
  return nullptr;
}

}  // namespace tally::pprof
