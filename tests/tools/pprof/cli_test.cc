// The command line, the prompt, the remote protocol, and what happens to bad input.

#include "tests/support/catch.h"
#include "tests/tools/pprof/fixtures.h"

namespace tally::test {
namespace {

TEST_CASE("options are spelled and placed as gperftools allows", "[pprof][cli]") {
  const std::string expected = Pprof("--text --lines --focus=Left plain plain.prof");
  for (const std::string arguments :
       {"-text -lines -focus Left plain plain.prof", "plain --LINE plain.prof --Foc=Left",
        "--tex --cum --nocum --files --no-files --lines=true --focus=Left -- plain plain.prof",
        "--lines --focus=Left --total_delay --tools=/nowhere/ --no-auto-signal-frm - "
        "<plain.prof"}) {
    CHECK(Pprof(arguments) == expected);
  }
  CHECK_THAT(Pprof("--call plain.prof"), StartsWith("events: Hits"));  // Not the newer --calls.
  CHECK_THAT(Demo().Must("google-pprof --version"), StartsWith("pprof (part of gperftools 2.0)\n"));
  CHECK_THAT(Pprof("--help"), Contains("--nodefraction=F"));
  CHECK(Demo().Run("pprof plain plain.prof").err ==
        "Using local file plain.\nUsing local file plain.prof.\n");
}

TEST_CASE("each mistake gets one line that names it", "[pprof][cli]") {
  Demo().Must(R"(set -e
    : >empty; mkdir -p folder; head -c 100 plain.prof >cut.prof; head -c 99 counted.prof >cut.proto
    head -c 150 plain.heap >cut.heap; head -n 2 plain.heap | sed '2s/3145728/1/' >short.heap
    gzip <counted.prof | head -c 99 >cut.gz; head -c 5000 plain >cut.program
    sed 's/^# tallyprof 1$/# tallyprof 2/' plain.prof >future.prof
    g++ -c demo.cc; g++ -O0 demo.cc -o rebuilt)");
  const auto [arguments, cause] = GENERATE(table<std::string, std::string>({
      {"", "no profile was given"},
      {"plain", "give a profile"},
      {"plain missing.prof", "missing.prof: No such file"},
      {"missing plain.prof", "missing: No such file"},
      {"plain empty", "empty: the file is empty"},
      {"plain folder", "folder: Is a directory"},
      {"plain demo.cc", "demo.cc: not a profile"},
      {"plain.prof plain", "the order is"},
      {"plain cut.prof", "cut.prof: the file is cut off"},
      {"counted cut.proto", "cut.proto: the file is cut off"},
      {"plain cut.heap", "cut.heap: the file is cut off"},
      {"plain short.heap", "short.heap: the file is cut off"},
      {"counted cut.gz", "cut.gz: the file is cut off"},
      {"cut.program plain.prof", "cut off"},
      {"demo.o plain.prof", "not linked"},
      {"future.prof", "format version 2"},
      {"rebuilt plain.prof", "rebuilt .* build id is [0-9a-f]+, .* build id [0-9a-f]+$"},
      {"plain counted.prof", "is another file"},
      {"--texx plain.prof", "unknown option --texx"},
      {"--in plain.prof", "ambiguous"},
      {"--text --dot plain.prof", "two outputs"},
      {"--lines --files plain.prof", "two granularities"},
      {"--inuse_space --alloc_space plain.heap", "two values"},
      {"--nodecount=many plain.prof", "--nodecount needs a whole number"},
      {"--nodefraction=nan plain.prof", "--nodefraction needs a number"},
      {"plain.prof --focus", "--focus needs a value"},
      {"--max_call_growth=5 counted.prof", "--diff_base"},
      {"--focus='(' plain.prof", "--focus: bad regular expression"},
      {"--sample_index=wall counted.prof", "no value 'wall'; it has samples, cpu, calls"},
  }));
  CHECK(Finds(Refusal(Demo(), "pprof " + arguments), "^pprof: .*" + cause));
}

TEST_CASE("a report that cannot be written is an error", "[pprof][cli]") {
  const Result result = Demo().Run("pprof plain.prof >/dev/full");
  CHECK(result.status == 1);
  CHECK_THAT(result.err, Contains("No space left"));
}

TEST_CASE("input past the limits is refused within little memory", "[pprof][cli]") {
  const Sandbox sandbox;
  sandbox.Write("deep", Words({0, 3, 0, 10000, 0, 1, uint64_t{1} << 40, 1}));
  sandbox.Write("huge-values",
                Words({0, 3, 0, 1, 0, uint64_t{1} << 52, 1, 1, uint64_t{1} << 52, 1, 1, 0, 1, 0}));
  sandbox.Must(
      "truncate -s 2G large; head -c 16M /dev/zero | gzip >part; for i in {1..70}; do cat part; "
      "done >bomb");
  // AddressSanitizer reserves terabytes of addresses, so it has to keep the limit itself.
  const std::string limited =
      std::getenv("TALLY_SANITIZED") != nullptr
          ? "ASAN_OPTIONS=hard_rss_limit_mb=200:max_allocation_size_mb=200 pprof "
          : "ulimit -v 200000; pprof ";
  CHECK_THAT(Refusal(sandbox, limited + "deep"), Contains("more than 1048576 frames"));
  CHECK_THAT(Refusal(sandbox, limited + "huge-values"), Contains("add up to 2^62"));
  CHECK_THAT(Refusal(sandbox, limited + "large"), Contains("limit of 1024 MiB"));
  CHECK_THAT(Refusal(sandbox, limited + "bomb"), Contains("limit of 1024 MiB"));
}

TEST_CASE("text that was saved another way reads the same", "[pprof][cli]") {
  Demo().Must(
      R"(sed '1s/^/\xef\xbb\xbf/; s/$/\r/' plain.heap >'с CRLF.heap'; gzip <plain.heap >heap.gz)");
  CHECK(Pprof("--json 'с CRLF.heap'") == Pprof("--json plain.heap"));
  CHECK(Pprof("--json heap.gz") == Pprof("--json plain.heap"));
}

TEST_CASE("what the profiler lost is said", "[pprof][cli]") {
  Demo().Must("{ cat plain.prof; echo '# lost 7 samples (no memory)'; } >lossy.prof");
  const Result result = Demo().Run("pprof --json lossy.prof");
  CHECK_THAT(result.err, Contains("lost 7 samples (no memory)"));
  CHECK_THAT(result.out, Contains(R"x("lost":{"samples (no memory)":7})x"));
}

TEST_CASE("hostile names stay text in every output and command", "[pprof][cli]") {
  const Sandbox sandbox;
  sandbox.Write("hostile.sh", R"sh(set -e
    name='</script>"; $(touch ran)\&lt;'
    mkdir -p "./${name%/*}"
    echo 'void Evil(void) {} int main(void) { Evil(); }' >"./$name.c"
    gcc -g -finstrument-functions "./$name.c" -lprofiler -o built
    objcopy --strip-debug --redefine-sym "Evil=$name" built "./$name"
    CPUPROFILE=named "./$name"
    CPUPROFILE=filed ./built
    for profile in named filed; do
      show() { pprof --sample_index=calls "$@" $profile; }
      show --json | python3 -c 'import json, sys; assert sys.argv[1] in {
        text[-len(sys.argv[1]) - 2 * text.endswith(".c"):].removesuffix(".c")
        for row in json.load(sys.stdin)["functions"] for text in (row["name"], row["file"])}' "$name"
      show --svg --lines | python3 -c 'import sys, xml.dom.minidom as x; x.parse(sys.stdin)'
      show --svg --lines | grep -qF 'ran)\&amp;lt;'
      show --weblist=. --output=page.html
      grep -qF '&#60;/script&#62;&#34;' page.html
      if grep -qF '</script>' page.html; then exit 1; fi
      show --disasm=. | grep -q ret
    done
    test ! -e ran)sh");
  sandbox.Must("bash -x hostile.sh");
}

TEST_CASE("the prompt takes piped commands", "[pprof][cli]") {
  const auto session = [](const std::string& commands) {
    return Demo().Run("printf '" + commands + "' | pprof --interactive plain plain.prof");
  };
  const Result top = session(R"(top2\r\nnonsense\nlist (\ntop 1 Left|Right -Right\nquit\ntop\n)");
  CHECK(top.status == 0);
  CHECK(Finds(
      top.out,
      R"(\ATotal: .*\n.* Spin\n.*\n(Total: .*\n)+After focusing on 'Left\|Right': \d+ samples of \d+ \(.*\n)"
      R"(After ignoring 'Right': .*\n.* Spin\n\z)"));
  CHECK_THAT(top.err, Contains("Welcome to pprof!  For help, type 'help'.\n(pprof) ") &&
                          Contains("Unknown command: try 'help'.") &&
                          Contains("bad regular expression"));
  CHECK(Finds(session(R"(top1 --lines\ntop1\nsample_index=cpu\ntop1\n)").out,
              R"( Spin /.*:12\n.*\n.* Spin\n.*\n.*s .* Spin\n\z)"));
  CHECK_THAT(session(R"(list Spin\n)").out, StartsWith("Total: ") && Contains("The hot line"));
  session(R"(callgrind saved.callgrind\ndot > a graph.dot\n)");
  CHECK_THAT(Demo().Read("saved.callgrind"), StartsWith("events: Hits"));
  CHECK_THAT(Demo().Read("a graph.dot"), StartsWith("digraph"));
}

TEST_CASE("a terminal gets the prompt, with completion and history", "[pprof][cli]") {
  Demo().Must("python3 " + kPrograms +
              R"(/terminal.py 'lis\tSpi\t\n' 'The hot line' '\x1b[A\n' 'The hot line' \
    'proto\n' 'Wrote profile001.pb.gz' 'exit\n' '' -- pprof counted counted.prof)");
}

TEST_CASE("profiles are fetched from a server", "[pprof][cli]") {
  const std::string serve = "rm -f requests; PPROF_TMPDIR=fetched python3 " + kPrograms +
                            "/server.py plain plain.prof plain.heap -- pprof --text ";
  CHECK(Demo().Must(serve + "--seconds=1 plain @") == Pprof("--text plain.prof"));
  CHECK(Demo().Read("requests") == "GET /pprof/profile?seconds=1\n");
  Demo().Must("cmp fetched/plain.*.127.0.0.1 plain.prof");

  CHECK(Finds(Demo().Must(serve + "http://@/app/pprof/heap"), R"(MB\n.*100.0% remote::name\n\z)"));
  CHECK(Demo().Read("requests") ==
        "GET /app/pprof/heap\nGET /app/pprof/symbol\nPOST /app/pprof/symbol\n");

  CHECK_THAT(Demo().Run(serve + "@/pprof/growth").err, Contains("404"));
  CHECK_THAT(Demo().Run(serve + "@/pprof/busy").err,
             Contains("409 another profile is being taken"));
  CHECK_THAT(Demo().Run(serve + "--timeout=1 @/pprof/slow").err, Contains("within 1 seconds"));
  CHECK_THAT(Demo().Run(serve + "@/pprof/cut").err, Contains("cut off or is not HTTP"));
  CHECK_THAT(Demo().Run(serve + "@/pprof/other").err, Contains("cut off or is not HTTP"));
}

// Fetches the heap profile under `url`. Returns the requests that arrived, or else the error.
std::string FetchHeap(const std::string& variables, const std::string& url) {
  const Result result = Demo().Run(
      "rm -f requests; unset {http,https,all,no}_proxy {HTTPS,ALL,NO}_PROXY CURL_CA_BUNDLE "
      "SSL_CERT_{FILE,DIR}; python3 " +
      kPrograms + "/server.py plain plain.prof plain.heap -- env PPROF_TMPDIR=fetched " +
      variables + " pprof --text plain '" + url + "/pprof/heap'");
  return result.status == 0 ? Demo().Read("requests") : result.err;
}

void MakeCertificate() {
  if (Demo().Has("server.pem")) return;
  Demo().Must(R"(set -e; mkdir authorities
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=server.test \
      -addext subjectAltName=DNS:server.test,IP:127.0.0.1 -keyout key.pem -out authorities/ca.pem
    openssl rehash authorities; cat key.pem authorities/ca.pem >server.pem)");
}

const std::string kTrust = "SSL_CERT_FILE=authorities/ca.pem ";
const std::string kDirect = "GET /pprof/heap\n";

TEST_CASE("https needs a certificate for the host, from a known authority", "[pprof][http]") {
  MakeCertificate();
  CHECK(FetchHeap(kTrust, "https://@") == kDirect);
  CHECK(FetchHeap("CURL_CA_BUNDLE=authorities/ca.pem SSL_CERT_FILE=none", "HTTPS://@") == kDirect);
  CHECK(FetchHeap("SSL_CERT_DIR=authorities", "https://@") == kDirect);
  CHECK_THAT(FetchHeap("", "https://@"), Contains("is not accepted") && Contains("SSL_CERT_FILE"));
  CHECK_THAT(FetchHeap(kTrust, "https://localhost:PORT"), Contains("is not accepted"));
  CHECK_THAT(FetchHeap("SSL_CERT_FILE=none", "https://@"), Contains("cannot read the CAs'"));
}

TEST_CASE("proxies are used, but not for this machine", "[pprof][http]") {
  MakeCertificate();
  CHECK_THAT(FetchHeap("http_proxy=@", "http://server.test:81"),
             StartsWith("GET http://server.test:81/"));
  CHECK(FetchHeap(kTrust + "https_proxy=@ PPROF_TOKEN=secret", "https://server.test") ==
        "CONNECT server.test:443\nGET /pprof/heap Bearer secret\n");
  CHECK_THAT(FetchHeap("https_proxy=@", "https://forbidden.test"), Contains("proxy answered 403"));
  CHECK(FetchHeap("http_proxy=@", "@") == kDirect);
  CHECK(FetchHeap("http_proxy=@ no_proxy=other.test", "localhost:PORT") == kDirect);

  // An address of the server that pprof does not take for loopback, and that needs no name server.
  if (Demo().Run("grep -w lo /proc/net/if_inet6").status != 0) return;
  const std::string url = "http://[::ffff:127.0.0.1]:PORT";
  CHECK_THAT(FetchHeap("http_proxy=@ no_proxy=other.test", url), StartsWith("GET http://["));
  CHECK(FetchHeap("http_proxy=@ no_proxy=other.test,::ffff:127.0.0.1", url) == kDirect);
  CHECK(FetchHeap("http_proxy=@ NO_PROXY='*'", url) == kDirect);
}

TEST_CASE("a redirect gives away no token, and leaves neither HTTP nor TLS", "[pprof][http]") {
  MakeCertificate();
  CHECK_THAT(FetchHeap(kTrust, "@/to/https://@"), EndsWith("\n" + kDirect));
  CHECK_THAT(FetchHeap(kTrust, "https://@/to/http://@"), Contains("is not followed"));
  CHECK_THAT(FetchHeap("", "@/to/ftp://@"), Contains("is not followed"));
  CHECK_THAT(FetchHeap("PPROF_TOKEN=secret", "@/to/http://localhost:PORT"),
             Contains("is not followed with PPROF_TOKEN"));
  CHECK_THAT(Demo().Read("requests"), !Contains("GET /pprof/heap "));
  CHECK_THAT(FetchHeap("PPROF_TOKEN=$'one\\ntwo'", "@"), Contains("must be one line"));
}

}  // namespace
}  // namespace tally::test
