#include "tools/pprof/cli/options.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/cli/outputs.h"
#include "tools/pprof/report/states.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

// What an option was given. A switch has only `is_on`.
struct Given {
  std::string_view name;
  std::string text;
  bool is_on = true;

  template <typename Number>
  Number NotNegative() const {
    const auto number = Parse<Number>(Trim(text));
    if (!number || !(*number >= 0) || static_cast<double>(*number) >= 0x1p62) {
      Fail("--{} needs a {}number that is not negative, not '{}'", name,
           std::is_integral_v<Number> ? "whole " : "", text);
    }
    return *number;
  }
};

struct Option {
  std::string_view name;
  std::string_view argument;  // Empty for a switch.
  Origin origin;
  std::string_view help;  // Empty if it is accepted only for old scripts.
  void (*set)(Options&, const Given&);
  std::string_view kind{};  // Two options of one kind exclude each other.
  const Output* output = nullptr;
};

template <auto kField>
void SetReport(Options& options, const Given& given) {
  auto& field = options.report.*kField;
  using Field = std::remove_reference_t<decltype(field)>;
  if constexpr (std::is_same_v<Field, bool>) {
    field = given.is_on;
  } else if constexpr (std::is_same_v<Field, std::string>) {
    field = given.text;
  } else {
    field = given.NotNegative<Field>();
  }
}

template <auto kField, auto kChoice>
void Choose(Options& options, const Given& given) {
  auto& field = options.report.*kField;
  if (given.is_on) field = kChoice;
  if (!given.is_on && field == kChoice) field = {};
}

void ChooseValue(Options& options, const Given& given) {
  std::string& index = options.report.sample_index;
  if (given.is_on) index = given.name;
  if (!given.is_on && index == given.name) index.clear();
}

template <ContentionValue kChoice>
void ChooseContention(Options& options, const Given& given) {
  if (given.is_on) options.contention_value = kChoice;
  if (!given.is_on && options.contention_value == kChoice) options.contention_value = {};
}

template <bool kIsComparison>
void AddBase(Options& options, const Given& given) {
  options.bases.push_back(given.text);
  options.is_comparison = kIsComparison;
}

void SetUnit(Options& options, const Given& given) {
  const std::string unit = Lower(given.text);
  if (!UnitSize(unit) && unit != "auto" && unit != "minimum" && !unit.empty()) {
    Fail("--unit needs a unit of time or memory, such as ms or kB, not '{}'", given.text);
  }
  options.report.unit = unit;
}

void SetDivisor(Options& options, const Given& given) {
  if (given.NotNegative<double>() == 0) Fail("--divide_by cannot be 0");
  options.report.divide_by = given.NotNegative<double>();
}

void SetSymbolize(Options& options, const Given& given) {
  for (const std::string& mode : Split(Lower(given.text), ':')) {
    if (mode == "none" || mode == "no") {
      options.symbolize = "none";
    } else if (mode == "local" || mode == "fastlocal" || mode == "remote") {
      options.symbolize = mode == "remote" ? "remote" : "local";
    } else if (mode.starts_with("demangle=")) {
      options.report.keep_templates = mode != "demangle=default";
    } else if (mode != "force") {
      Fail("--symbolize needs none, local, fastlocal, remote or force, not '{}'", mode);
    }
  }
}

void SetNodeCount(Options& options, const Given& given) {
  // Go's pprof spells the default as -1.
  options.report.node_count.reset();
  if (given.text != "-1") options.report.node_count = given.NotNegative<int64_t>();
}

template <auto kLimit>
void SetMaxGrowth(Options& options, const Given& given) {
  Given number = given;
  if (number.text.ends_with('%')) number.text.pop_back();
  options.gate.*kLimit = number.NotNegative<double>();
}

void Accept(Options&, const Given&) {}

std::vector<Option> MakeTable() {
  using R = ReportOptions;
  constexpr Origin kOld = Origin::kGperftools, kNew = Origin::kOther,
                   kNewer = Origin::kSecondRelease;
  constexpr std::string_view kRows = "granularities", kValue = "values", kBase = "kinds of base";
  // clang-format off
  std::vector<Option> table = {
    {"cum", "", kOld, "sort by cumulative value", Choose<&R::order, Order::kCumulative>},
    {"flat", "", kNew, "sort by flat value (the default)", Choose<&R::order, Order::kFlat>},
    {"calls", "", kNew, "sort by number of calls", Choose<&R::order, Order::kCalls>},
    {"functions", "", kOld, "a row for each function (the default)",
     Choose<&R::granularity, Granularity::kFunctions>, kRows},
    {"filefunctions", "", kNew, "a row for each function and file",
     Choose<&R::granularity, Granularity::kFileFunctions>, kRows},
    {"files", "", kOld, "a row for each file", Choose<&R::granularity, Granularity::kFiles>, kRows},
    {"lines", "", kOld, "a row for each line", Choose<&R::granularity, Granularity::kLines>, kRows},
    {"addresses", "", kOld, "a row for each address",
     Choose<&R::granularity, Granularity::kAddresses>, kRows},
    {"inlines", "", kNew, "--noinlines charges inlined code to its host", SetReport<&R::inlines>},

    {"sample_index", "NAME", kNew, "the value to show, by name or number",
     SetReport<&R::sample_index>, kValue},
    {"inuse_space", "", kOld, "bytes in use (the default for heaps)", ChooseValue, kValue},
    {"inuse_objects", "", kOld, "objects in use", ChooseValue, kValue},
    {"alloc_space", "", kOld, "bytes ever allocated", ChooseValue, kValue},
    {"alloc_objects", "", kOld, "objects ever allocated", ChooseValue, kValue},
    {"total_delay", "", kOld, "time spent waiting (the default for contention)",
     ChooseContention<ContentionValue::kTotalDelay>},
    {"contentions", "", kOld, "number of waits", ChooseContention<ContentionValue::kContentions>},
    {"mean_delay", "", kOld, "each stack's time for one wait",
     ChooseContention<ContentionValue::kMeanDelay>},
    {"show_bytes", "", kOld, "bytes instead of MB", SetReport<&R::show_bytes>},
    {"unit", "UNIT", kNew, "show values in this unit, such as ms or kB", SetUnit},
    {"divide_by", "N", kNew, "divide all values by N", SetDivisor},
    {"relative_percentages", "", kNew, "in --top, percentages of what the filters keep",
     SetReport<&R::relative_percentages>},

    {"focus", "RE", kOld, "keep only the stacks with a matching frame", SetReport<&R::focus>},
    {"ignore", "RE", kOld, "drop the stacks with a matching frame", SetReport<&R::ignore>},
    {"hide", "RE", kNew, "remove matching frames", SetReport<&R::hide>},
    {"show", "RE", kNew, "keep only matching frames", SetReport<&R::show>},
    {"show_from", "RE", kNew, "cut the callers above a match", SetReport<&R::show_from>},
    {"prune_from", "RE", kNew, "cut the callees below a match", SetReport<&R::prune_from>},
    {"own", "", kNewer, "charge system headers and libraries to your functions", SetReport<&R::own>},
    {"own_path", "DIR:...", kNewer, "the same, with these folders as yours too",
     [](Options& o, const Given& g) { o.report.own_path = g.text; o.report.own |= !g.text.empty(); }},
    {"state", "STATE", kNewer, "wall time that is running, core, lock, io, sleep or other",
     [](Options& o, const Given& g) { o.report.state = StateNamed(g.text); }},
    {"tagfocus", "[KEY=]RE", kNew, "keep only matching threads or labels", SetReport<&R::tagfocus>},
    {"tagignore", "[KEY=]RE", kNew, "drop matching threads or labels", SetReport<&R::tagignore>},

    {"base", "PROFILE", kOld, "subtract this profile", AddBase<false>, kBase},
    {"diff_base", "PROFILE", kNew, "show the change since this profile", AddBase<true>, kBase},
    {"normalize", "", kNew, "first scale the profile to the base's total",
     [](Options& o, const Given& g) { o.normalize = g.is_on; }},
    {"drop_negative", "", kOld, "leave out the stacks that shrank", SetReport<&R::drop_negative>},
    {"max_call_growth", "PERCENT", kNew, "list the functions whose calls grew by more, and exit with 3",
     SetMaxGrowth<&GateOptions::max_call_growth>},
    {"max_work_growth", "PERCENT", kNewer, "the same, only where all calls below a caller grew so too",
     SetMaxGrowth<&GateOptions::max_work_growth>},
    {"max_total_growth", "PERCENT", kNewer, "exit with 3 if the total of calls grew by more",
     SetMaxGrowth<&GateOptions::max_total_growth>},
    {"subtree", "RE", kNewer, "that total is of the matching functions and all below them",
     [](Options& o, const Given& g) { o.gate.subtree = g.text; }},
    {"min_calls", "N", kNew, "those limits pass what has fewer calls",
     [](Options& o, const Given& g) { o.gate.min_calls = g.NotNegative<int64_t>(); }},

    {"nodecount", "N", kOld, "at most N nodes (80 in graphs)", SetNodeCount},
    {"nodefraction", "F", kOld, "drop nodes below this share (0.005)", SetReport<&R::node_fraction>},
    {"edgefraction", "F", kOld, "drop edges below this share (0.001)", SetReport<&R::edge_fraction>},
    {"maxdegree", "N", kOld, "at most N edges into or out of a node (8)", SetReport<&R::max_degree>},
    {"trim", "", kNew, "--trim=false lifts those four limits", SetReport<&R::trim>},
    {"call_tree", "", kNew, "draw a node for each path to a function", SetReport<&R::call_tree>},
    {"heapcheck", "", kOld, "mark the nodes that leak", SetReport<&R::heapcheck>},
    {"stacks", "", kOld, "with --text, list the stacks first", SetReport<&R::stacks>},
    {"no_strip_temp", "", kOld, "keep template arguments in names", SetReport<&R::keep_templates>},
    {"show_addresses", "", kOld, "add an address to each name", SetReport<&R::show_addresses>},
    {"no_auto_signal_frm", "", kOld, "keep the frames of the profiler's signal handler",
     [](Options& o, const Given& g) { o.report.auto_signal_frames = !g.is_on; }},

    {"output", "FILE", kNew, "write the report there",
     [](Options& o, const Given& g) { o.output_file = g.text; }},
    {"no_browser", "", kNew, "never start a browser",
     [](Options& o, const Given& g) { o.opens_browser = !g.is_on; }},
    {"lib_prefix", "DIR,...", kOld, "seek libraries and debug files under these roots",
     [](Options& o, const Given& g) { o.search.library_prefixes = Split(g.text, ','); }},
    {"add_lib", "FILE", kOld, "one more library to take symbols from",
     [](Options& o, const Given& g) { o.search.extra_libraries.push_back(g.text); }},
    {"source_path", "DIR:...", kNew, "seek source files there", SetReport<&R::source_path>},
    {"trim_path", "DIR:...", kNew, "first cut these from their paths", SetReport<&R::trim_path>},
    {"symbolize", "MODE", kNew, "none, local or remote", SetSymbolize},
    {"tools", "PREFIX,...", kOld, "where objdump is", SetReport<&R::tools>},
    {"seconds", "N", kOld, "length of a remote CPU profile (30)",
     [](Options& o, const Given& g) { o.seconds = g.NotNegative<int64_t>(); }},
    {"timeout", "N", kNew, "seconds to wait for a server",
     [](Options& o, const Given& g) { o.timeout = g.NotNegative<int64_t>(); }},
    {"scale", "N", kOld, "", [](Options& o, const Given& g) {
       o.scale = Parse<int64_t>(g.text).value_or(0); }},
    {"test", "", kOld, "", Accept},
    {"debug", "", kOld, "", Accept},
    {"test_stride", "N", kOld, "", Accept},
  };
  // clang-format on
  for (const Output& output : Outputs()) {
    table.push_back(
        {output.name, output.argument, output.origin, output.help, nullptr, "outputs", &output});
  }
  return table;
}

const std::vector<Option>& Table() {
  static const std::vector<Option> table = MakeTable();
  return table;
}

struct Match {
  const Option* option;
  bool is_negated;
};

// A whole name comes first, then a prefix among the oldest options that have it, so that new
// options never break an old script.
Match FindOption(std::string_view spelled) {
  std::string name = Lower(spelled);
  std::replace(name.begin(), name.end(), '-', '_');
  std::string_view positive = name;
  const bool may_be_negated = Consume(positive, "no");
  Consume(positive, "_");

  std::map<int, std::vector<Match>> by_rank;
  for (const Option& option : Table()) {
    const auto consider = [&](std::string_view given, bool is_negated) {
      if (given.empty() || !option.name.starts_with(given)) return;
      const int rank = option.name == given ? 0 : 1 + static_cast<int>(option.origin);
      by_rank[2 * rank + is_negated].push_back({&option, is_negated});
    };
    consider(name, false);
    if (may_be_negated && option.argument.empty()) consider(positive, true);
  }
  if (by_rank.empty()) Fail("unknown option --{}: `pprof --help` lists them", spelled);
  const std::vector<Match>& best = by_rank.begin()->second;
  if (best.size() == 1) return best.front();
  std::vector<std::string> names;
  names.reserve(best.size());
  for (const Match& match : best) names.push_back(fmt::format("--{}", match.option->name));
  Fail("--{} is ambiguous: it could be {}", spelled, Join(names, " or "));
}

// Returns whether the option is now on.
bool Apply(Options& options, const Match& match, const std::optional<std::string>& value) {
  const Option& option = *match.option;
  Given given{option.name, value.value_or(""), !match.is_negated};
  if (!option.argument.empty() && !value) {
    Fail("--{0} needs a value: --{0}={1}", option.name, option.argument);
  }
  if (option.argument.empty() && value) {
    const std::string word = Lower(*value);
    const bool is_true = word == "true" || word == "t" || word == "1" || word == "yes";
    if (!is_true && word != "false" && word != "f" && word != "0" && word != "no") {
      Fail("--{} is a switch, which takes true or false, not '{}'", option.name, *value);
    }
    given.is_on = is_true != match.is_negated;
  }
  if (option.output == nullptr) {
    option.set(options, given);
  } else if (given.is_on) {
    options.output = option.output;
    options.output_argument = option.argument.empty() ? "" : given.text;
  } else if (options.output == option.output) {
    options.output = nullptr;
  }
  return given.is_on;
}

}  // namespace

Options ParseCommandLine(const std::vector<std::string>& words) {
  Options options;
  std::map<std::string_view, std::string_view> chosen;  // By kind.
  for (auto word = words.begin(); word != words.end(); ++word) {
    std::string_view text = *word;
    if (text == "--") {
      options.arguments.insert(options.arguments.end(), word + 1, words.end());
      break;
    }
    if (text == "-" || !Consume(text, "-")) {
      options.arguments.push_back(*word);
      continue;
    }
    Consume(text, "-");
    const bool has_value = Contains(text, "=");
    const std::string_view name = TakeUntil(text, '=');
    const Match match = FindOption(name == "h" ? "help" : name);
    const Option& option = *match.option;
    std::optional<std::string> value;
    if (has_value) {
      value = text;
    } else if (!option.argument.empty() && word + 1 != words.end()) {
      value = *++word;
    }
    if (option.name == "help" || option.name == "version") {
      options.output = option.output;
      break;
    }
    const bool is_on = Apply(options, match, value);
    if (option.kind.empty()) continue;
    std::string_view& earlier = chosen[option.kind];
    if (is_on && !earlier.empty() && earlier != option.name) {
      Fail("--{} and --{} are two {}: give only one", earlier, option.name, option.kind);
    }
    if (is_on || earlier == option.name) earlier = is_on ? option.name : "";
  }
  return options;
}

void SetOption(Options& options, std::string_view name, const std::optional<std::string>& value) {
  Apply(options, FindOption(name), value);
}

std::vector<std::string> OptionNames() {
  std::vector<std::string> names;
  for (const Option& option : Table()) {
    if (!option.help.empty()) names.emplace_back(option.name);
  }
  return names;
}

std::string Usage() {
  std::string outputs, others;
  for (const Option& option : Table()) {
    if (option.help.empty()) continue;
    const std::string spelled =
        fmt::format("--{}{}{}", option.name, option.argument.empty() ? "" : "=", option.argument);
    (option.output != nullptr ? outputs : others) +=
        fmt::format("  {:<26} {}\n", spelled, option.help);
  }
  return fmt::format(
      "Usage: pprof [options] [PROGRAM] PROFILE...\n"
      "       pprof [options] [PROGRAM] [http[s]://]HOST:PORT[/PREFIX][/pprof/KIND]\n"
      "       pprof --symbols PROGRAM\n\n"
      "Several profiles are summed. Without an output, a terminal gets the prompt and anything\n"
      "else gets --text. Options may be shortened, and a switch is turned off as --noNAME.\n\n"
      "Outputs:\n{}\nOptions:\n{}",
      outputs, others);
}

}  // namespace tally::pprof
