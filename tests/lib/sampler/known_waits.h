// Compares a profile of programs/waits.c with what that printed.
#pragma once

#include <map>
#include <sstream>

#include "tests/support/catch.h"
#include "tests/support/report.h"

namespace tally::test {

inline const std::string kBuildWaits =
    "gcc -g -O2 -pthread $TALLY_SOURCE/tests/lib/sampler/programs/waits.c -o waits ";

inline void CheckKnownWaits(const Sandbox& sandbox, const std::string& output) {
  struct Times {
    double running, core, blocked;
  };
  std::map<std::string, Times> times;
  std::istringstream lines(output);
  std::string name;
  for (Times line; lines >> name >> line.running >> line.core >> line.blocked;) {
    Times& sum = times[name];
    sum = {sum.running + line.running, sum.core + line.core, sum.blocked + line.blocked};
  }
  REQUIRE(times.size() == 7);
  const auto in = [&](const std::string& state) {
    return Report(sandbox, "--state=" + state + " p");
  };
  const auto near = [](double nanoseconds) { return Approx(nanoseconds).epsilon(0.05); };
  const Report sleep = in("sleep"), io = in("io"), lock = in("lock");
  CHECK(sleep.Cum("sleeps") == near(times["sleeps"].blocked));
  CHECK(io.Cum("reads") == near(times["reads"].blocked));
  CHECK(lock.Cum("locks") == near(times["locks"].blocked));
  CHECK(lock.Cum("shares") == near(times["shares"].blocked));
  CHECK(in("other").Cum("awaits") == near(times["awaits"].blocked));
  CHECK(sleep.Cum("alternates") == near(times["alternates"].blocked / 2));
  CHECK(io.Cum("alternates") == near(times["alternates"].blocked / 2));
  CHECK(in("running").Cum("competes") == near(times["competes"].running));
  CHECK(in("core").Cum("competes") == near(times["competes"].core));
  CHECK(sleep.Cum("measure") == sleep.Cum("sleeps") + sleep.Cum("alternates"));
}

}  // namespace tally::test
