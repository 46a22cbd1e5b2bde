#include "tests/support/folder.h"

#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>

#include "tests/support/catch.h"

namespace tally::test {

Folder::Folder() {
  std::string name = std::filesystem::temp_directory_path() / "tallyprof-test-XXXXXX";
  REQUIRE(mkdtemp(name.data()) != nullptr);
  path_ = name;
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void Folder::Write(const std::string& name, std::string_view content) const {
  std::ofstream(path_ / name, std::ios::binary) << content;
}

std::string Folder::Read(const std::string& name) const {
  std::ostringstream content;
  content << std::ifstream(path_ / name, std::ios::binary).rdbuf();
  return content.str();
}

bool Folder::Has(const std::string& name) const { return std::filesystem::exists(path_ / name); }

std::string Folder::List() const {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path_)) {
    names.insert(entry.path().filename());
  }
  std::string list;
  for (const std::string& name : names) list += name + ' ';
  return list;
}

}  // namespace tally::test
