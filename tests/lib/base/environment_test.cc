#include "lib/base/environment.h"

#include <cstdlib>

#include "tests/support/catch.h"

namespace tally {
namespace {

const char* Holding(const char* value) {
  setenv("TALLY_SETTING", value, 1);
  return "TALLY_SETTING";
}

TEST_CASE("numbers in the environment may be typed with white space around them", "[base]") {
  CHECK(GetInteger(Holding("250")) == 250);
  CHECK(GetInteger(Holding(" +250\r")) == 250);
  CHECK(GetInteger(Holding("-1")) == -1);
  CHECK(GetDecimal(Holding(" 0.5\r\n")) == 0.5);
  CHECK(GetDecimal(Holding(".25")) == 0.25);
  CHECK(GetDecimal(Holding("-3")) == -3.0);
}

TEST_CASE("junk in the environment is no number", "[base]") {
  for (const char* junk : {"", " ", ".", "12k", "1,5", "1.2.3", "0x10"}) {
    CHECK_FALSE(GetInteger(Holding(junk)));
    CHECK_FALSE(GetDecimal(Holding(junk)));
  }
  CHECK_FALSE(GetInteger(Holding("99999999999999999999")));
  CHECK_FALSE(GetInteger("TALLY_SETTIN"));
}

TEST_CASE("booleans follow gperftools", "[base]") {
  for (const char* yes : {"", "1", "true", "Yes", " T"}) CHECK(GetBoolean(Holding(yes), false));
  for (const char* no : {"0", "false", "no"}) CHECK_FALSE(GetBoolean(Holding(no), true));
  CHECK(GetBoolean("TALLY_UNSET", true));
}

}  // namespace
}  // namespace tally
