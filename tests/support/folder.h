// A temporary folder. Unlike a Sandbox, it needs no installation.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tally::test {

class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  const std::filesystem::path& path() const { return path_; }
  std::string PathOf(const std::string& name) const { return path_ / name; }
  void Write(const std::string& name, std::string_view content) const;
  std::string Read(const std::string& name) const;
  bool Has(const std::string& name) const;

  // Its entries in order, each followed by a space.
  std::string List() const;

 private:
  std::filesystem::path path_;
};

}  // namespace tally::test
