#include "lib/leak/settings.h"

#include <bit>
#include <cstdio>
#include <cstdlib>

#include "lib/base/arena.h"
#include "lib/base/environment.h"
#include "lib/base/file_path.h"
#include "lib/base/log.h"

namespace tally::leak {
namespace {

constexpr std::string_view kMode = "HEAPCHECK";

// Absolute if it has a folder, so that chdir cannot change its meaning.
const char* KeepPath(std::string_view given, bool is_command) {
  if (is_command && given.find('/') == std::string_view::npos) return CopyForever(given);
  FilePath path;
  path.Set(given);
  return CopyForever(path.view());
}

}  // namespace

bool Settings::ReadEnvironment() {
  if (GetTrimmedVariable(kMode).empty() || IsPrivileged()) return false;
  if (VariableIs(kMode, "minimal")) {
    forgives_initialization = true;
  } else if (VariableIs(kMode, "strict")) {
    forgives_destructors = false;
  } else if (VariableIs(kMode, "draconian")) {
    forgives_destructors = rules.globals_are_roots = rules.threads_are_roots = false;
  } else if (VariableIs(kMode, "as-is") || VariableIs(kMode, "local")) {
    checks_at_exit = !VariableIs(kMode, "local");
    rules.globals_are_roots = GetBoolean("HEAP_CHECK_IGNORE_GLOBAL_LIVE", true);
    rules.threads_are_roots = GetBoolean("HEAP_CHECK_IGNORE_THREAD_LIVE", true);
    forgives_destructors = !GetBoolean("HEAP_CHECK_AFTER_DESTRUCTORS", false);
  } else if (!VariableIs(kMode, "normal")) {
    LogLine() << "Unsupported heap_check flag: " << GetTrimmedVariable(kMode);
    LogLine() << "HEAPCHECK takes minimal, normal, strict, draconian, as-is or local.";
    std::abort();
  }

  rules.max_offset = GetAtLeast("HEAP_CHECK_MAX_POINTER_OFFSET", -1, -1);  // -1 is any.
  rules.stride = std::min<size_t>(
      GetAtLeast("HEAP_CHECK_POINTER_SOURCE_ALIGNMENT", 1, sizeof(void*)), sizeof(void*));
  rules.stride = std::bit_floor(rules.stride);
  retries_unaligned = GetBoolean("HEAP_CHECK_TEST_POINTER_ALIGNMENT", false);
  identifies_leaks = GetBoolean("HEAP_CHECK_IDENTIFY_LEAKS", false);
  most_stacks = GetAtLeast("HEAP_CHECK_MAX_LEAKS", 0, 20);
  if (most_stacks == 0) most_stacks = SIZE_MAX;

  const std::string_view folder = GetTrimmedVariable("HEAP_CHECK_DUMP_DIRECTORY");
  if (const char* kept = KeepPath(folder.empty() ? P_tmpdir : folder, false)) dump_folder = kept;
  const std::string_view pprof = GetTrimmedVariable("PPROF_PATH");
  if (!pprof.empty()) symbolizer = KeepPath(pprof, true);
  return true;
}

}  // namespace tally::leak
