// Runs the user's command, and stands in for it towards whoever started the launcher.
//
// It is started by fork and exec, not as helpers are (tools/pprof/base/process.h): posix_spawn can
// neither hand on an ignored SIGCHLD that the launcher has had to reset, nor run a script that
// lacks its #! line.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tally::launcher {

// Changes to the environment. A variable without a value is removed.
using Variables = std::map<std::string, std::optional<std::string>>;

// The file that the shell would run for `name`; empty if there is none.
std::string FindProgram(const std::string& name);

// Blocks every signal, for good, so call it before any thread is started. The command gets the
// launcher's own signal mask and actions. Exits with 126 or 127 if it cannot be run.
pid_t StartCommand(const std::vector<std::string>& words, const Variables& variables);

// Passes signals on until the command has ended, and returns its wait status.
int WaitForCommand(pid_t command);

// Ends the launcher with the same exit status, or by the same signal.
[[noreturn]] void EndLike(int wait_status);

}  // namespace tally::launcher
