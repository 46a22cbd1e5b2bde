// Builds the programs under tests/lib/*/programs that are made of scenarios.
#pragma once

#include <string>

#include "tests/support/sandbox.h"

namespace tally::test {

// A sandbox with FOLDER/programs/NAME.cc as ./NAME, and plugin.c as one.so and two.so.
class Scenarios : public Sandbox {
 public:
  Scenarios(const std::string& folder, const std::string& name,
            const std::string& libraries = "-ltcmalloc") {
    static const Sandbox cache;  // Compiling takes longer than all the rest.
    if (!cache.Has("one.so")) {
      cache.Must(
          "for name in one two; do gcc -O1 -g -shared -fPIC -DNAME=in_plugin_$name -o $name.so "
          "$TALLY_SOURCE/tests/lib/heap/programs/plugin.c; done");
    }
    if (!cache.Has(name + ".o")) {
      cache.Must("g++ -std=c++17 -O2 -g -w -c $TALLY_SOURCE/tests/lib/" + folder + "/programs/" +
                 name + ".cc");
    }
    const std::string from = cache.path().string() + "/";
    Must("cp " + from + "*.so . && g++ " + from + name + ".o -o " + name + " " + libraries);
  }
};

}  // namespace tally::test
