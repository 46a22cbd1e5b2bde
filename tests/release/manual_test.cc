// The commands that install the product work as they are printed, and the manual's lists are whole.
// `manual`, beside this file, runs the other commands.

#include "tests/support/catch.h"
#include "tests/support/sandbox.h"

namespace tally::test {
namespace {

// Its two tools/bootstrap commands are what .ci/run runs.
TEST_CASE("the README's commands install the product and print its report", "[manual]") {
  const Sandbox sandbox;
  const Result result = sandbox.Run(R"(
    set -e
    sed -n -E 's/^    (\$ |(\.\/autogen))/\2/p' "$TALLY_SOURCE/README" >commands
    tar -C "$TALLY_SOURCE" -c --mode=u+w --exclude={'*.[oa]','*.l[oa]',.deps,.libs,.dirstamp} \
      COPYING Makefile.am README autogen.sh configure.ac doc lib m4 tests tools | tar -x

    # Compiling it all again would add minutes, so the large parts start from our objects. Make
    # would rebuild any that is older than its folder's stamp.
    (cd "$TALLY_BUILD" && find lib tools/pprof tools/tallyprof \
      -name '*.o' -o -name '*.lo' -o -name .dirstamp) >objects
    tar -C "$TALLY_BUILD" -cT "$PWD/objects" | tar -x
    xargs touch -r objects <objects

    # Only the new installation is found, and it goes under this folder.
    unset CPATH MAKEFLAGS MAKELEVEL CONFIG_SITE
    export DESTDIR=$PWD/root CXXFLAGS=-O0 with_plugins=no  # Its commands use none.
    sudo() { "$@"; }
    export PATH=$DESTDIR/usr/local/bin:${PATH#"$TALLY_PREFIX/bin:"}
    export LIBRARY_PATH=$DESTDIR/usr/local/lib LD_LIBRARY_PATH=$DESTDIR/usr/local/lib
    . ./commands >output
    tail -n 30 output
    rm root/usr/local/bin/pprof

    apt-get() { command apt-get --simulate "$@"; }
    sed -n '/^```sh$/,/^```$/{/^```$/q;/^```/!p}' doc/install.md >commands
    . ./commands
    test -x root/usr/local/bin/pprof)",
                                    1500);
  INFO(result.err);
  REQUIRE(result.status == 0);

  // The calls are the same in every run.
  const auto calls_in = [&](const std::string& file) {
    return sandbox.Must(
        "awk '/Total:/ { print $4 } $2 ~ /%/ && $NF ~ /^(is_prime|cross_out|main)$/ "
        "{ print $NF, $6 }' " +
        file + " | sort");
  };
  CHECK_THAT(calls_in("README"), Contains("is_prime 2999998"));
  CHECK(calls_in("output") == calls_in("README"));
}

TEST_CASE("the reference has every variable that the libraries read", "[manual]") {
  CHECK(Sandbox().Must(R"(
    cd "$TALLY_SOURCE"
    names=$(grep -rohE --include='*.cc' '"(CPUPROFILE|HEAP|TCMALLOC|MALLOCS|PPROF)([A-Z_]*[A-Z])?[="]' lib | tr -d '"=')
    for name in $names; do grep -q "^| \`$name\`" doc/reference.md || echo "$name"; done
    (($(wc -w <<<"$names") > 40)))") == "");
}

TEST_CASE("the README lists every page, and every link leads somewhere", "[manual]") {
  CHECK(Sandbox().Must(R"sh(
    cd "$TALLY_SOURCE"
    for page in doc/*.md; do grep -qF "]($page) |" README || echo "unlisted: $page"; done
    grep -oHP '\]\(\K(?!http)[^)]+' README doc/*.md | while IFS=':#' read -r page file anchor; do
      target=$(dirname "$page")/${file:-$(basename "$page")}
      test -f "$target" || echo "$page: no $file"
      test -z "$anchor" || sed -n 's/^#\+ //p' "$target" | tr -cd 'A-Za-z0-9_ \n-' | tr 'A-Z ' a-z- |
        grep -x -- "$anchor" >/dev/null || echo "$page: no $file#$anchor"
    done)sh") == "");
}

}  // namespace
}  // namespace tally::test
