// The command line. The prompt sets the same options by the same names.
//
// getopt_long_only cannot take the command lines of gperftools' pprof: it knows neither names in
// any case nor --noNAME, and each new option would make some old script's prefix ambiguous.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/pprof/profile/contention.h"
#include "tools/pprof/report/gate.h"
#include "tools/pprof/report/options.h"
#include "tools/pprof/symbols/binaries.h"

namespace tally::pprof {

struct Output;

struct Options {
  const Output* output = nullptr;
  std::string output_argument;  // As in --list=ARGUMENT.
  std::string output_file;
  ReportOptions report;

  std::vector<std::string> arguments;  // The program and the profiles.
  std::vector<std::string> bases;
  bool is_comparison = false;  // The bases are from --diff_base.
  bool normalize = false;
  ContentionValue contention_value = ContentionValue::kDefault;
  GateOptions gate;
  SearchPaths search;
  std::string symbolize;
  int64_t seconds = 30;
  std::optional<int64_t> timeout;
  int64_t scale = 0;
  bool opens_browser = true;
};

// Options may stand anywhere, with one dash or two, in any case, and shortened to a unique prefix.
Options ParseCommandLine(const std::vector<std::string>& words);

// Applies one option, given without its dashes. It replaces an earlier choice of the same kind.
void SetOption(Options& options, std::string_view name, const std::optional<std::string>& value);

std::vector<std::string> OptionNames();
std::string Usage();

}  // namespace tally::pprof
