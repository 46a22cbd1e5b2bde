// What a release has offered, every later one offers. The lists in promised/ only ever grow.
#include "tests/support/catch.h"
#include "tests/support/sandbox.h"

namespace tally::test {
namespace {

const std::string kLists = "lists=$TALLY_SOURCE/tests/release/promised; export LC_ALL=C\n";

// Each line is a symbol and the libraries that have it.
TEST_CASE("every released symbol is still exported", "[promises]") {
  CHECK(Sandbox().Must(kLists + R"sh(
    declare -A files=([p]=profiler.so.0 [t]=tcmalloc.so.4 [m]=tcmalloc_minimal.so.4
      [b]=tcmalloc_and_profiler.so.4 [d]=tcmalloc_debug.so.4 [n]=tcmalloc_minimal_debug.so.4)
    for letter in "${!files[@]}"; do
      awk -v letter="$letter" '!/^#/ && index($2, letter) { print $1 }' "$lists/symbols.txt" >wanted
      [[ $(uname -m) == x86_64 ]] || sed -i /^tallyprof_fast_miss$/d wanted
      (($(wc -l <wanted) > 40)) || echo "too few for $letter"
      nm -DP --defined-only "$TALLY_PREFIX/lib/lib${files[$letter]}" | sed 's/[@ ].*//' | sort -u |
        comm -13 - wanted | sed "s/^/${files[$letter]}: /"
    done)sh") == "");
}

TEST_CASE("every released option is still taken", "[promises]") {
  const Sandbox sandbox;
  CHECK_THAT(sandbox.Run("pprof --no_such_thing").err, Contains("unknown option"));
  CHECK(sandbox.Must(kLists + R"sh(
    grep -v '^#' "$lists/options.txt" | while read -r program options; do
      for option in $options; do
        "$program" "--$option" --version </dev/null >answer 2>&1
        grep -E 'unknown option|unrecognized|ambiguous' answer || true
      done
    done)sh") == "");
}

TEST_CASE("every released route still answers", "[promises]") {
  CHECK(Sandbox().Must(kLists + R"sh(
    . "$TALLY_SOURCE/tests/tools/tallyprof/serve.bash"
    build
    serve sh -c 'echo $$ >pid; exec ./subject hold ready serve'
    await grep ready out
    await get /pprof/heap
    grep -v '^#' "$lists/routes.txt" | while read -r route; do
      for start in '' "/$(<pid)"; do
        [[ $route == / && $start ]] || get "$start$route" >/dev/null || echo "$start$route"
      done
    done)sh") == "");
}

}  // namespace
}  // namespace tally::test
