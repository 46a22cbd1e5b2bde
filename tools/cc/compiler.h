#pragma once

#include <string>
#include <vector>

namespace tally::cc {

struct Compiler {
  // Asks it. All is empty if it does not answer as GCC or Clang would.
  static Compiler Identify(std::vector<std::string> command);

  std::string name;     // Such as "GCC 12.2.0".
  std::string cpu;      // Empty if it is not one that the libraries run on.
  std::string plugin;   // The name of the file that would fit.
  std::string package;  // Debian's, with the headers to build that.
  bool is_clang = false;
};

// True once a day for each user and `subject`, however many compilations run at once.
bool IsFirstToSay(const std::string& subject);

}  // namespace tally::cc
