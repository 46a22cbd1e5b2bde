#include "lib/leak/report.h"

#include <algorithm>
#include <tuple>

#include "lib/base/environment.h"
#include "lib/base/log.h"
#include "lib/base/memory_reserve.h"
#include "lib/base/modules.h"
#include "lib/base/output_name.h"
#include "lib/leak/frame_names.h"

namespace tally::leak {
namespace {

struct Group {
  heap::Row row;
  bool indirect;

  const heap::Stack& stack() const { return *heap::FindStack(row.stack); }
};

struct Amount {
  const heap::Counts& counts;
};
LogLine& operator<<(LogLine& line, Amount amount) {
  return line << amount.counts.bytes << " bytes in " << amount.counts.objects << " objects";
}

// Most bytes first.
void ListGroups(const Findings& findings, MappedVector<Group>& groups) {
  findings.by_origin.ForEach([&](const Origin& origin, const heap::Counts& counts) {
    groups.Push({{origin.stack, counts}, origin.indirect});
  });
  std::ranges::sort(groups, {}, [](const Group& group) {
    const heap::Counts& counts = group.row.counts;
    return std::tuple(-counts.bytes, -counts.objects, group.indirect, group.row.stack);
  });
}

// Of all their frames in turn, or none.
std::vector<std::string> NamesOf(std::span<const Group> groups) {
  // This needs malloc, which does not draw on the reserve by itself.
  memory_reserve::GiveUpPiece();
  memory_reserve::GiveUpPiece();
  try {
    std::vector<uintptr_t> frames;
    for (const Group& group : groups) {
      group.stack().ForEachFrame([&](uintptr_t frame) { frames.push_back(frame); });
    }
    return NameFrames(frames);
  } catch (const std::bad_alloc&) {
    LogLine() << "There is no memory to name the frames with.";
    return {};
  }
}

void PrintLargest(std::span<const Group> groups, bool names_frames) {
  const std::span shown = groups.first(std::min(groups.size(), settings.most_stacks));
  const std::vector<std::string> names = names_frames ? NamesOf(shown) : std::vector<std::string>();
  LogLine() << "The " << shown.size() << " largest leaks:";
  auto name = names.begin();
  for (const Group& group : shown) {
    LogLine() << "Leak of " << Amount{group.row.counts} << " allocated from:";
    group.stack().ForEachFrame([&](uintptr_t frame) {
      LogLine() << "\t@ " << Hex{frame} << ' ' << (name != names.end() ? *name++ : "");
    });
    if (group.indirect) LogLine() << "  (indirect: other leaked blocks point to these)";
  }
  if (shown.size() < groups.size()) {
    LogLine() << "Skipping leaks numbered " << shown.size() << ".." << groups.size() - 1;
  }
}

void PrintKinds(std::span<const Group> groups) {
  heap::Counts direct;
  heap::Counts indirect;
  for (const Group& group : groups) (group.indirect ? indirect : direct) += group.row.counts;
  LogLine() << "Direct leaks: " << Amount{direct} << "; indirect leaks: " << Amount{indirect};
}

// As one word for the shell, in double quotes.
void AppendQuoted(LogLine& line, std::string_view text) {
  line << '"';
  for (const char letter : text) {
    if (letter == '!') {
      line << "\"'!'\"";
    } else {
      if (std::string_view("\"\\$`").find(letter) != std::string_view::npos) line << '\\';
      line << letter;
    }
  }
  line << '"';
}

bool IsPlainWord(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) {
    const char lower = static_cast<char>(letter | ' ');
    return (lower >= 'a' && lower <= 'z') || (letter >= '+' && letter <= '9') || letter == '_';
  });
}

bool AppendBlocks(const Findings& findings, Buffer& text) {
  if (findings.leaked.objects != std::ssize(findings.leaks) ||
      findings.leaks.size() > Findings::kMostListed) {
    return false;
  }
  heap::Contents contents;
  contents.has_sizes = true;
  for (const Leak& leak : findings.leaks) {
    contents.rows.Push({leak.stack, heap::Counts::Live(1, static_cast<int64_t>(leak.size))});
  }
  return heap::AppendProfile(text, "heapprofile", contents);
}

bool AppendGroups(std::span<const Group> groups, Buffer& text) {
  heap::Contents contents;
  for (const Group& group : groups) contents.rows.Push(group.row);
  return heap::AppendProfile(text, "heapprofile", contents);
}

void WriteFile(std::string_view name, const Findings& findings, std::span<const Group> groups) {
  Buffer start, ending;
  start << settings.dump_folder << '/' << ProgramName();
  ending << '.';
  for (const char letter : name) ending << (letter == '/' ? '_' : letter);
  ending << "-end.heap";
  OutputName output;
  output.Set(start.view());
  output.AddPid({}, '.');
  OutputFile file;
  std::optional<Buffer> text;
  const bool has_text =
      AppendBlocks(findings, text.emplace()) || AppendGroups(groups, text.emplace());
  errno = ENOMEM;
  if (!has_text || !output.Create(file, ending.view(), text->view())) {
    LogLine() << "Failed dumping heap profile to " << file.path.as_given() << " ("
              << ErrorText(errno) << ')';
    return;
  }

  LogLine line;
  line << "\n\nIf the preceding stack traces are not enough to find the leaks, "
          "try running THIS shell command:\n\npprof ";
  const std::string_view program = FirstModule()->path;
  if (IsPlainWord(program)) {
    line << program;
  } else {
    AppendQuoted(line, program);
  }
  AppendQuoted(line << ' ', file.path.as_given());
  line << " --inuse_objects --lines --heapcheck  --edgefraction=1e-10 --nodefraction=1e-10 --gv\n";
}

void RetryUnaligned(const Query& query, const heap::Counts& leaked) {
  Query unaligned = query;
  unaligned.rules.stride = 1;
  const Findings findings(unaligned);
  if (!findings.problem.empty()) {
    LogLine() << "Cannot look for unaligned pointers: " << findings.problem;
  } else if (findings.leaked.objects >= leaked.objects) {
    LogLine() << "Unaligned pointers explain none of these leaks.";
  } else {
    LogLine() << "Unaligned pointers explain " << leaked.objects - findings.leaked.objects << " of "
              << leaked.objects << " leaked objects: set HEAP_CHECK_POINTER_SOURCE_ALIGNMENT=1.";
  }
}

void ReportLeaks(std::string_view name, const Findings& findings, bool names_frames) {
  LogLine() << "Leak check " << name << " detected leaks of " << Amount{findings.leaked};
  MappedVector<Group> groups;
  ListGroups(findings, groups);
  PrintLargest(groups, names_frames);
  PrintKinds(groups);
  if (settings.identifies_leaks) {
    for (const Leak& leak : findings.leaks) {
      LogLine() << "leaked " << leak.size << " byte object 0x" << Hex{~leak.address_complement};
    }
  }
  WriteFile(name, findings, groups);
  LogLine() << "If you think that a block is still reachable, try "
               "HEAP_CHECK_TEST_POINTER_ALIGNMENT=1.\n"
               "If a leak comes and goes, try libtcmalloc_debug with "
               "TCMALLOC_MAX_FREE_QUEUE_SIZE=1000000000 or TCMALLOC_RECLAIM_MEMORY=false.";
}

}  // namespace

Outcome CheckAndReport(std::string_view name, const Query& query, bool names_frames,
                       heap::Counts& leaked) {
  const KeepErrno keep_errno;
  const memory_reserve::Access reserve;
  const Findings findings(query);
  leaked = findings.problem.empty() ? findings.leaked : heap::Counts();
  if (!findings.problem.empty()) {
    ReportUnchecked(name, findings.problem);
    return Outcome::kUnchecked;
  }
  if (findings.leaked.objects == 0) {
    LogLine() << "No leaks found for check \"" << name
              << "\" (but no 100% guarantee that there aren't any): found "
              << findings.reachable.objects << " reachable heap objects of "
              << findings.reachable.bytes << " bytes";
    return Outcome::kClean;
  }
  ReportLeaks(name, findings, names_frames);
  if (settings.retries_unaligned && query.rules.stride != 1) RetryUnaligned(query, leaked);
  return Outcome::kLeaks;
}

void ReportUnchecked(std::string_view name, Problem problem) {
  LogLine() << "Leak check " << name << " could not be made: " << problem;
}

}  // namespace tally::leak
