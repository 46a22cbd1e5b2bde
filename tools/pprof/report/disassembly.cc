// --disasm and --weblist
#include <unistd.h>

#include <algorithm>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/process.h"
#include "tools/pprof/base/progress.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/report/annotation.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/units.h"
#include "tools/pprof/symbols/binaries.h"
#include "tools/pprof/symbols/module.h"

namespace tally::pprof {
namespace {

struct Instruction {
  uint64_t address;  // At link time.
  std::string text;
  SourceFrames source;
  Cost cost{};
};

// In `call 1129 <_Z4spinl+0x4>`, makes the symbol a short name.
std::string WithShortName(std::string_view text) {
  const size_t open = text.find('<');
  if (open == std::string_view::npos) return Printable(text);
  const size_t end = std::min(text.find_first_of("+@>", open), text.size());
  std::string name = FunctionNamed(text.substr(open + 1, end - open - 1)).name;
  return Printable(fmt::format("{}{}{}", text.substr(0, open + 1), name, text.substr(end)));
}

// Where `tool` is, by --tools or $PPROF_TOOLS: PREFIX,... or TOOL:PATH,... Else just its name.
std::string ToolPath(const std::string& tool, std::string_view tools_option) {
  if (tools_option.empty()) tools_option = Variable("PPROF_TOOLS");
  for (const std::string& entry : Split(tools_option, ',')) {
    if (std::string_view path = entry; Consume(path, tool + ":")) return std::string(path);
    if (access((entry + tool).c_str(), X_OK) == 0) return entry + tool;
  }
  return tool;
}

std::vector<Instruction> RunObjdump(Module& module, AddressRange range,
                                    const ReportOptions& options) {
  const std::string listing =
      Capture({ToolPath("objdump", options.tools), "--disassemble", "--no-show-raw-insn",
               fmt::format("--start-address={:#x}", range.begin),
               fmt::format("--stop-address={:#x}", range.end), "--",
               // objdump reads options from a file whose name follows an @.
               (module.file().path().starts_with('@') ? "./" : "") + module.file().path()},
              "binutils");
  std::vector<Instruction> instructions;
  for (std::string_view rest = listing; !rest.empty();) {
    std::string_view line = TakeLine(rest);
    const auto address =
        Contains(line, ":\t") ? ParseHex(Trim(TakeUntil(line, ':'))) : std::nullopt;
    if (!address) continue;
    std::string text(Trim(line));
    std::replace(text.begin(), text.end(), '\t', ' ');
    instructions.push_back({*address, WithShortName(text), module.Find(*address, Detail::kLines)});
  }
  return instructions;
}

// All pieces of the function's own code that have a sample or a call.
std::vector<Instruction> Disassemble(const View& view, const Annotation& annotation,
                                     Binaries& binaries) {
  std::map<std::pair<Module*, uint64_t>, std::vector<Instruction>> pieces;
  for (const auto& [index, cost] : annotation.locations) {
    const Location& location = view.profile.locations[index];
    if (location.mapping == kNone) continue;
    const Mapping& mapping = view.profile.mappings[location.mapping];
    Module* module = binaries.Find(mapping).module;
    const auto address =
        module != nullptr ? LinkAddress(*module, &mapping, location.address) : std::nullopt;
    const auto range = address ? module->CodeRange(*address) : std::nullopt;
    if (!range) continue;
    const auto [entry, is_new] = pieces.try_emplace({module, range->begin});
    std::vector<Instruction>& code = entry->second;
    if (is_new) code = RunObjdump(*module, *range, view.options);
    const auto after = std::partition_point(
        code.begin(), code.end(), [&](const Instruction& at) { return at.address <= *address; });
    if (after == code.begin()) continue;
    after[-1].cost.flat += cost.flat;
    after[-1].cost.cum += cost.cum;
  }
  std::vector<Instruction> all;
  for (auto& [start, code] : pieces) std::move(code.begin(), code.end(), std::back_inserter(all));
  return all;
}

std::pair<std::string, int> InnermostLine(const Instruction& instruction) {
  if (!instruction.source.has_debug_data) return {"??", 0};
  const SourceFrame& frame = instruction.source.frames.front();
  return {*frame.file, frame.line};
}

std::string InstructionRow(const Instruction& instruction, const PlainUnits& units) {
  return fmt::format("{:>6} {:>6}    {:8x}: {:>6}\n", units.OrDot(instruction.cost.flat),
                     units.OrDot(instruction.cost.cum), instruction.address, instruction.text);
}

std::string Html(std::string_view text) {
  std::string html;
  for (const char c : text) {
    html += Contains("<>&\"'", {&c, 1}) ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return html;
}

constexpr std::string_view kPageStart = R"(<!DOCTYPE html>
<meta charset="utf-8">
<title>pprof listing</title>
<style>
:root { color-scheme: light dark; font-family: sans-serif }
summary, pre { font-family: monospace; white-space: pre; margin: 0; list-style: none }
summary { cursor: pointer }
summary:hover, details pre { background: #8882 }
.sampled { font-weight: bold }
</style>
<p>Flat and cumulative values. Click on a line to see its instructions.</p>
)";

}  // namespace

std::string DisassemblyReport(const View& view, const std::string& pattern, Binaries& binaries) {
  const Graph graph(view, {.lines = LineDetail::kInstructions});
  const PlainUnits units(view);
  SourceFiles sources(view.options, &view.profile);
  const std::vector<Annotation> annotations = Annotate(graph, pattern);
  Progress progress("Disassembling", annotations.size());
  std::string out;
  for (const Annotation& annotation : annotations) {
    out += fmt::format(
        "ROUTINE ====================== {}\n{:>6} {:>6} {} (flat, cumulative) {} of total\n",
        annotation.label, units.Format(annotation.total.flat), units.Format(annotation.total.cum),
        units.name(), Percent(annotation.total.cum, view.Whole()));
    if (const std::string calls = CallSummary(graph, annotation.node); !calls.empty())
      out += calls + "\n";
    const std::vector<Instruction> code = Disassemble(view, annotation, binaries);
    if (code.empty())
      out += annotation.locations.empty() ? "(inlined: see its callers)\n"
                                          : "(its binary was not found)\n";
    std::string last_file;
    for (auto run = code.begin(); run != code.end();) {
      const auto place = InnermostLine(*run);
      const auto& [file, line] = place;
      Cost cost;
      std::string rows;
      for (; run != code.end() && InnermostLine(*run) == place; ++run) {
        cost = {cost.flat + run->cost.flat, cost.cum + run->cost.cum};
        rows += InstructionRow(*run, units);
      }
      if (std::exchange(last_file, file) != file)
        out += fmt::format("-------------------- {}\n", Printable(file));
      out += fmt::format("{:>6} {:>6} {:5}: {}\n{}", units.OrDot(cost.flat), units.OrDot(cost.cum),
                         line, SourceText(Trim(sources.Line(file, line))), rows);
    }
    progress.Step();
  }
  return out;
}

std::string WebListReport(const View& view, const std::string& pattern, Binaries& binaries) {
  const Graph graph(view, {.lines = LineDetail::kLines});
  const std::vector<Annotation> in_code =
      Annotate({view, {.lines = LineDetail::kInstructions}}, pattern);
  auto next_in_code = in_code.begin();
  const PlainUnits units(view);
  SourceFiles sources(view.options, &view.profile);
  std::string out;
  for (const Annotation& annotation : Annotate(graph, pattern)) {
    out += fmt::format("<h2>{}</h2>\n<p>{} flat, {} cumulative</p>\n<p>{}</p>\n",
                       Html(annotation.label), Html(units.WithUnit(annotation.total.flat)),
                       Html(units.WithUnit(annotation.total.cum)),
                       CallSummary(graph, annotation.node));
    std::map<int, std::string> code;  // By the function's own line, where inlined code belongs too.
    for (const Instruction& instruction : Disassemble(view, *next_in_code++, binaries)) {
      const SourceFrames& source = instruction.source;
      code[source.has_debug_data ? source.frames.back().line : 0] +=
          InstructionRow(instruction, units);
    }
    for (auto [file, costs] : annotation.lines) {
      const std::string& path = view.profile.files[file];
      out += fmt::format("<h3>{}</h3>\n", Html(path));
      const auto [first, last] = Extent(graph, annotation, file, sources);
      for (int line = first; line <= last; ++line) costs.try_emplace(line);
      for (const auto& [line, cost] : costs) {
        out += fmt::format(
            "<details><summary{}>{:>6} {:>6} {:5}: {}</summary><pre>{}</pre></details>\n",
            cost.cum != 0 ? " class=\"sampled\"" : "", units.OrDot(cost.flat),
            units.OrDot(cost.cum), line, Html(sources.Line(path, line)), Html(code[line]));
      }
    }
  }
  if (out.empty()) return out;
  return fmt::format("{}<p>{}</p>\n{}", kPageStart, Html(Caveats(graph)), out);
}

}  // namespace tally::pprof
