#include "tools/pprof/cli/outputs.h"

#include "tools/pprof/cli/session.h"
#include "tools/pprof/profile/error.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/profile/strings.h"
#include "tools/pprof/read/maps.h"
#include "tools/pprof/read/read.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/symbols/symbolizer.h"

namespace tally::pprof {
namespace {

template <std::string (*kReport)(const View&), CpuAs kCpuAs>
int Print(Session& session) {
  session.Write(kReport(session.MakeView(kCpuAs)));
  return 0;
}

std::string WholeText(const View& view) { return TotalLine(view) + TextReport(view); }

// Reads mapping lines and addresses from standard input. With --lines, each name has its place.
int PrintSymbols(Session& session) {
  if (session.options.arguments.size() != 1) Fail("--symbols needs one argument, the program");
  const std::string input = ReadFile("/dev/stdin");
  Profile profile;
  AddressTable table(profile);
  for (std::string_view rest = input; !rest.empty();) {
    const std::string_view line = Trim(TakeLine(rest));
    if (!line.starts_with("0x")) continue;
    const Index location = table.LocationOf(ParseHex(line).value_or(0));
    profile.AddSample({&location, 1}, {});
  }
  table.ReadMaps(input);
  const bool has_lines = session.options.report.granularity == Granularity::kLines;
  Symbolize(profile, session.binaries,
            {.program = session.options.arguments.front(), .lines = has_lines});
  std::string out;
  for (const Index location : profile.stacks) {
    const Line& line = profile.locations[location].lines.front();
    const std::string& name = profile.functions[line.function].name;
    out += name.starts_with("0x") ? "??" : Printable(name);
    if (has_lines && line.line != 0) {
      out += fmt::format(" {}:{}", Printable(profile.files[line.file]), line.line);
    }
    out += '\n';
  }
  session.Write(out);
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

constexpr Origin kOld = Origin::kGperftools, kNew = Origin::kOther;
constexpr bool kLines = true, kNoLines = false;

// clang-format off
constexpr Output kOutputs[] = {
  {"text", "", kOld, kNoLines, "table of functions", Print<WholeText, CpuAs::kSamples>},
  {"json", "", kNew, kNoLines, "all functions and edges, for scripts",
   Print<JsonReport, CpuAs::kTime>},
  {"suggest_excludes", "", kNew, kNoLines, "compiler flags that would remove most counted calls",
   Print<SuggestExcludes, CpuAs::kSamples>},
  {"symbols", "", kOld, kLines, "name the addresses on standard input", PrintSymbols},
  {"help", "", kOld, kNoLines, "this text", PrintUsage},
  {"version", "", kOld, kNoLines, "the version", PrintVersion},
};
// clang-format on

}  // namespace

std::span<const Output> Outputs() { return kOutputs; }

const Output* FindOutput(std::string_view name) {
  for (const Output& output : kOutputs) {
    if (output.name == name) return &output;
  }
  return nullptr;
}

}  // namespace tally::pprof
