#include "tools/pprof/cli/prompt.h"

#include <editline/readline.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstring>
#include <iostream>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/cli/outputs.h"
#include "tools/pprof/cli/viewers.h"
#include "tools/pprof/report/reports.h"

namespace tally::pprof {
namespace {

constexpr const char* kPrompt = "(pprof) ";
constexpr int64_t kDefaultRows = 10;

constexpr std::string_view kHelp = R"(Commands:
  top [N], topN, text    the first 10, or N, rows
  list RE, disasm RE     annotated source or assembly of the matching functions
  weblist RE             both, in a browser
  peek RE, tree          callers and callees of the matching functions, or of all
  traces, threads        every stack; sums by thread
  web, gv, evince        the call graph, in a viewer
  callgrind [FILE]       write FILE, or start kcachegrind
  svg, png, proto, ...   any output of `pprof --help`
  NAME=VALUE             set any other option, such as sample_index=calls or focus=
  help, quit, exit

After a command:
  RE                     keep only the stacks with a matching frame
  -RE                    drop the stacks with a matching frame
  --cum, --lines, ...    any option, for this command only
  > FILE                 write the report there
)";

// libedit's callbacks take no argument of ours.
std::vector<std::string> command_words, function_words;

char* NextCompletion(const char* prefix, int state) {
  static size_t next = 0;
  const bool is_first_word = !Contains(Trim(rl_line_buffer), " ") && Trim(rl_line_buffer) == prefix;
  const std::vector<std::string>& words = is_first_word ? command_words : function_words;
  for (next = state == 0 ? 0 : next; next < words.size();) {
    if (words[next++].starts_with(prefix)) return strdup(words[next - 1].c_str());
  }
  return nullptr;
}

void SetUpEditing(const Profile& profile) {
  command_words = OptionNames();
  command_words.insert(command_words.end(), {"quit", "exit"});
  for (const Function& function : profile.functions)
    function_words.push_back(Printable(function.name));
  std::sort(function_words.begin(), function_words.end());
  function_words.erase(std::unique(function_words.begin(), function_words.end()),
                       function_words.end());
  std::setlocale(LC_CTYPE, "");
  rl_outstream = stderr;
  rl_attempted_completion_function = [](const char* prefix, int, int) {
    rl_attempted_completion_over = 1;  // No file names.
    return rl_completion_matches(prefix, NextCompletion);
  };
}

std::optional<std::string> ReadCommand(bool is_terminal) {
  std::string line;
  if (!is_terminal) {
    std::fputs(kPrompt, stderr);
    return std::getline(std::cin, line) ? std::optional(line) : std::nullopt;
  }
  const std::unique_ptr<char, decltype(&std::free)> edited(readline(kPrompt), std::free);
  if (!edited) return std::nullopt;
  if (*edited != '\0') add_history(edited.get());
  return edited.get();
}

bool IsOption(std::string_view name) {
  const std::vector<std::string> names = OptionNames();
  return std::find(names.begin(), names.end(), name) != names.end();
}

void Assign(Options& options, std::string_view text) {
  const bool has_value = Contains(text, "=");
  const std::string_view name = Trim(TakeUntil(text, '='));
  const Options before = options;
  SetOption(options, name, has_value ? std::optional<std::string>(Trim(text)) : std::nullopt);
  if (options.output == before.output && options.bases == before.bases) return;
  options = before;
  Fail("{} cannot be set at the prompt", name);
}

void Extend(std::string& expression, std::string_view alternative) {
  expression += fmt::format("{}{}", expression.empty() ? "" : "|", alternative);
}

// Applies what follows a command to the options.
void ReadArguments(std::string_view rest, const Output& output, Options& options) {
  std::string expressions;
  for (std::string_view word = TakeWord(rest); !word.empty(); word = TakeWord(rest)) {
    if (word.starts_with('>')) {
      options.output_file = Trim({word.begin() + 1, rest.end()});
      if (options.output_file.empty()) Fail("a file name must follow >");
      break;
    }
    if (Consume(word, "--")) {
      Assign(options, word);
    } else if (word == "-cum" || word == "-flat" || word == "-calls" || word == "-lines") {
      Assign(options, word.substr(1));
    } else if (Consume(word, "-")) {
      if (!word.empty()) Extend(options.report.ignore, word);
    } else if (const auto count = Parse<uint32_t>(word); count && output.argument.empty()) {
      options.report.node_count = *count;
    } else if (output.name == "callgrind") {
      options.output_file = word;
    } else {
      Extend(expressions, word);
    }
  }
  if (!output.argument.empty()) {
    if (expressions.empty()) Fail("{0} needs an argument: {0} {1}", output.name, output.argument);
    options.output_argument = expressions;
  } else if (!expressions.empty()) {
    options.report.focus = expressions;
  }
}

void RunCommand(Session& session, const Output& output) {
  const std::string_view name = output.name;
  const auto is_any = [&](std::initializer_list<std::string_view> names) {
    return std::find(names.begin(), names.end(), name) != names.end();
  };
  if (is_any({"top", "text", "list", "disasm", "weblist", "gv", "web", "evince", "callgrind"})) {
    const View view = session.MakeView(ValueUse::kSamples);
    const std::string heading = TotalLine(view) + FilterLines(view);
    if (is_any({"top", "text"})) {
      const int64_t rows = session.options.report.node_count.value_or(kDefaultRows);
      return session.Write(heading + TextReport(view, rows > 0 ? rows : SIZE_MAX));
    }
    fmt::print("{}", heading);
    std::fflush(stdout);
    if (name == "callgrind")
      return Show(session, CallgrindReport(view), "callgrind", "kcachegrind");
  }
  output.run(session);
}

// `settings` are the options that last beyond this command.
void Execute(Session& session, Options& settings, std::string_view line) {
  std::string_view rest = line;
  const std::string word = Lower(TakeWord(rest));
  const std::string name = word.substr(0, word.find_last_not_of("0123456789") + 1);
  const Output* output = FindOutput(name);
  if (name == "help") {
    fmt::print("{}", kHelp);
  } else if (output != nullptr && name != "interactive" && name != "symbols") {
    session.options = settings;
    ReadArguments(fmt::format("{} {}", word.substr(name.size()), rest), *output, session.options);
    session.options.output = output;
    RunCommand(session, *output);
  } else if (Contains(word, "=") || Trim(rest).starts_with('=') ||
             (IsOption(word) && Trim(rest).empty())) {
    Assign(settings, line);
  } else {
    std::fputs("Unknown command: try 'help'.\n", stderr);
  }
}

}  // namespace

int RunPrompt(Session& session) {
  const Profile& profile = session.profile();
  const bool is_terminal = isatty(STDIN_FILENO) != 0;
  if (is_terminal) SetUpEditing(profile);
  std::fputs("Welcome to pprof!  For help, type 'help'.\n", stderr);
  Options settings = session.options;
  while (const std::optional<std::string> input = ReadCommand(is_terminal)) {
    const std::string_view line = Trim(*input);
    if (const std::string word = Lower(line); word == "quit" || word == "exit" || word == "q")
      return 0;
    try {
      if (!line.empty()) Execute(session, settings, line);
    } catch (const Error& error) {
      Warn("{}", error.what());
    }
    std::fflush(stdout);
  }
  std::fputs("\n", stderr);
  return 0;
}

}  // namespace tally::pprof
