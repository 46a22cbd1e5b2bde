// Shared by the programs that test the heap tools: `PROGRAM NAME` runs the scenario NAME.
#pragma once

#include <cstring>

#include "../../alloc/programs/check.h"

// A function that keeps its name and its frame in a profile.
#define FRAME \
  extern "C" __attribute__((noinline, optimize("no-optimize-sibling-calls", "no-ipa-icf")))

struct Scenario {
  Scenario(const char* own_name, void (*body)()) : name(own_name), run(body), next(first) {
    first = this;
  }

  static inline const Scenario* first;
  const char* name;
  void (*run)();
  const Scenario* next;
};

#define SCENARIO(name)                                \
  FRAME void name();                                  \
  static const Scenario name##_scenario(#name, name); \
  void name()

inline const char* argument = "";

int main(int count, char** words) {
  if (count > 2) argument = words[2];
  const Scenario* scenario = Scenario::first;
  while (scenario != nullptr && std::strcmp(scenario->name, words[1]) != 0)
    scenario = scenario->next;
  CHECK(scenario != nullptr);
  scenario->run();
  return 0;
}
