// Runs the user's command, and stands in for it towards whoever started the launcher.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tally::launcher {

// Changes to the environment. A variable without a value is removed.
using Variables = std::map<std::string, std::optional<std::string>>;

// For exec: pointers into `words`, and a null.
std::vector<char*> ArgumentVector(const std::vector<std::string>& words);

// The file that the shell would run for `name`; empty if there is none.
std::string FindProgram(const std::string& name);

// Whether that file calls the hooks of -finstrument-functions.
bool IsInstrumented(const std::string& name);

// Blocks every signal, for good, so call it before any thread is started. The command gets the
// launcher's own signal mask and actions. Exits with 126 or 127 if it cannot be run.
pid_t StartCommand(const std::vector<std::string>& words, const Variables& variables);

// Passes signals on until the command has ended, and returns its wait status.
int WaitForCommand(pid_t command);

// Ends the launcher with the same exit status, or by the same signal.
[[noreturn]] void EndLike(int wait_status);

}  // namespace tally::launcher
