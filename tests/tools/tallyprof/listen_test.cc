#include <cstdlib>

#include "tests/support/catch.h"
#include "tests/support/report.h"

namespace tally::test {
namespace {

std::string Script(const Sandbox& sandbox, const std::string& lines) {
  return sandbox.Must(". \"$TALLY_SOURCE/tests/tools/tallyprof/serve.bash\"\n" + lines);
}

TEST_CASE("gperftools' remote protocol is served", "[listen]") {
  const Sandbox sandbox;
  Script(sandbox, R"sh(
    build -finstrument-functions
    serve ./subject address serve
    get '/pprof/profile?seconds=0.5' >cpu
    get /pprof/cmdline | tr '\0' ' ' >cmdline
    get /pprof/symbol >count
    { for _ in {1..1000}; do printf 0x00000001+; done; cat out; } >addresses
    get /pprof/symbol --data-binary @addresses >names)sh");
  CHECK(Report(sandbox, "cpu").Cum("parent_work") > 0);
  CHECK(sandbox.Read("cpu").substr(0, 9) == std::string(8, '\0') + '\3');
  CHECK(sandbox.Read("cmdline") == "./subject address serve ");
  CHECK(sandbox.Read("count") == "num_symbols: 1\n");
  CHECK(sandbox.Read("names") == sandbox.Must("tr '\\n' '\\t' <out") + "step\n");
}

TEST_CASE("profile.proto needs no binary, holds counts, and sums the processes", "[listen]") {
  const Sandbox sandbox;
  const bool exact = GENERATE(false, true);
  Script(sandbox, std::string("build -finstrument-functions; serve ") + (exact ? "--heap" : "") +
                      R"sh( sh -c './subject hold workers; :'
    await has_processes 3
    get '/debug/pprof/profile?seconds=0.5' >all
    get /debug/pprof/heap >heap
    child=/$(<out)
    get "$child/debug/pprof/profile?seconds=0.2" >one
    touch stop; wait $launcher; rm subject)sh");
  const Report all(sandbox, "all");
  CHECK(all.Calls("parent_work") > 0);
  CHECK(all.Calls("child_work", "step") > 0);
  const Report one(sandbox, "one");
  CHECK(one.Calls("parent_work") == 0);
  CHECK(one.Calls("child_work") > 0);
  CHECK(Report(sandbox, "heap").Flat("hold") == 2 * (64 << 20));
}

TEST_CASE("waits for locks are served in both formats", "[listen]") {
  const Sandbox sandbox;
  Script(sandbox, R"sh(
    build -pthread
    serve ./subject contend ready serve
    await grep ready out
    get /debug/pprof/mutex >mutex
    get /pprof/contention >text
    pprof --locks $url/debug/pprof/mutex >locks)sh");
  CHECK(Report(sandbox, "mutex").Seconds("knock") > 0.3);
  CHECK(Report(sandbox, "subject text").Cum("knock") == Report(sandbox, "mutex").Cum("knock"));
  CHECK_THAT(sandbox.Read("locks"), Contains("\ndoor: ") && Contains("  contend (subject.c:"));
}

TEST_CASE("three pprofs profile redis under load, and it loses no request", "[listen][redis]") {
  const Sandbox sandbox;
  std::vector<std::string> clients = {"pprof --text --seconds=1 $url/pprof",
                                      "pprof --text --seconds=1 $url/debug/pprof"};
  if (std::getenv("TALLY_PEERS") != nullptr) {
    clients.emplace_back("$TALLY_PEERS/bin/perl-pprof --text --seconds=1 $url/pprof");
    clients.emplace_back("$TALLY_PEERS/bin/go-pprof -top -seconds=1 $url/debug/pprof");
  } else {
    WARN("TALLY_PEERS is unset, so only our own pprof is tried");
  }
  std::string script = R"sh(
    export HOME=$PWD PPROF_TMPDIR=$PWD no_proxy=127.0.0.1
    redis=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    serve redis-server --bind 127.0.0.1 --port $redis --save ''
    await grep 'Ready to accept' out
    redis-benchmark -p $redis -q -n 3000 -r 100000 -d 10000 -t set >&2
    rounds=0
    until [[ -e stop ]]; do
      redis-benchmark -p $redis -q -n 10000 incr served >/dev/null
      redis-cli -p $redis bgsave >/dev/null
      echo $((++rounds * 10000)) >sent
    done &
    load=$!
  )sh";
  for (size_t i = 0; i < clients.size(); ++i) {
    for (const char* kind : {"profile", "heap"}) {
      script += clients[i] + '/' + kind + " >" + kind + std::to_string(i) + '\n';
    }
  }
  script += R"sh(
    touch stop; wait $load
    redis-cli -p $redis get served
    kill $launcher; wait $launcher)sh";
  const std::string served = Script(sandbox, script);
  CHECK(served == sandbox.Read("sent"));
  for (size_t i = 0; i < clients.size(); ++i) {
    INFO(clients[i]);
    CHECK_THAT(sandbox.Read("profile" + std::to_string(i)), Contains("aeMain"));
    CHECK_THAT(sandbox.Read("heap" + std::to_string(i)), Contains("processInputBuffer"));
  }
}

TEST_CASE("bad requests are refused, and the next one is answered", "[listen]") {
  const Sandbox sandbox;
  CHECK(Script(sandbox, R"sh(
    build
    serve --cpu ./subject serve
    for seconds in 0 -1 301 nan 1x ''; do status "/pprof/profile?seconds=$seconds"; done
    status /pprof/symbol -d main
    head -c 5000000 /dev/zero >large
    status /pprof/symbol --data-binary @large
    status /pprof/symbol --data-binary @large -H 'Transfer-Encoding: chunked'
    gzip large; status /pprof/symbol --data-binary @large.gz -H 'Content-Encoding: gzip'
    for i in {1..1000}; do printf 'X-%d: %050d\n' $i 0; done >headers; status / -H @headers
    status /pprof/none; status /1/pprof/cmdline; status / -X DELETE
    status / -H 'Host: example.test'
    status /pprof/heap
    status /pprof/cmdline)sh") ==
        "400 400 400 400 400 400 400 413 413 413 400 404 404 405 403 501 200 ");
}

TEST_CASE("a token is needed once there is one, and the program never sees it", "[listen]") {
  const Sandbox sandbox;
  sandbox.Write("token", "\xEF\xBB\xBFs3cret \r\n");
  const std::string start =
      GENERATE("serve --token_file=token", "export TALLYPROF_TOKEN=s3cret; serve");
  CHECK(Script(sandbox, "build\n" + start + R"sh( sh -c 'env >environment; exec ./subject serve'
    status /; status /pprof/symbol -d 0x1
    for value in Bearer 'Bearer s3cre' 'Bearer s3crets3cret' 'Basic s3cret' 'bearer s3cret'; do
      status /pprof/symbol -H "Authorization: $value"
    done)sh") == "401 401 401 401 401 401 200 ");
  CHECK_THAT(sandbox.Read("environment"), Contains("LD_PRELOAD") && !Contains("s3cret"));
}

TEST_CASE("a port that is taken is an error", "[listen]") {
  const Sandbox sandbox;
  CHECK_THAT(Script(sandbox, "serve sleep 60; tallyprof --listen=$port touch ran 2>&1 || echo $?"),
             Contains("Address already in use\n125"));
  CHECK_FALSE(sandbox.Has("ran"));
}

TEST_CASE("one CPU profile is taken at a time", "[listen]") {
  const Sandbox sandbox;
  const std::string start = R"sh(
    build
    serve sh -c 'echo $$ >pid; exec ./subject ready serve'
    await grep ready out
    curl --noproxy '*' -s "$url/pprof/profile?seconds=300" >long &
    await is_profiling "$(<pid)"
  )sh";
  SECTION("a second is told so, and can be taken when the first client has gone") {
    CHECK(Script(sandbox, start + R"sh(
      status '/pprof/profile?seconds=1'; cat body; status /pprof/symbol -d 0x1
      kill $!
      await get '/pprof/profile?seconds=0.1')sh") ==
          "409 a CPU profile is being taken already: ask again when it is done\n200 ");
  }
  SECTION("if the program ends, the client gets what there is") {
    Script(sandbox, start + "sleep 0.5; touch stop; wait $!; wait $launcher");
    CHECK(Report(sandbox, "long").Cum("parent_work") > 0);
  }
  SECTION("if the launcher is killed, the program goes on without our thread") {
    Script(sandbox, start + R"sh(
      kill -KILL $launcher
      await grep -P '^Threads:\t1$' "/proc/$(<pid)/status")sh");
  }
}

TEST_CASE("clients that say nothing keep nobody out", "[listen]") {
  const Sandbox sandbox;
  CHECK(Script(sandbox, R"sh(
    serve sleep 60
    for _ in {1..100}; do exec {idle}<>"/dev/tcp/127.0.0.1/$port"; printf 'GET /' >&$idle; done
    status /pprof/cmdline --max-time 8)sh") == "200 ");
}

TEST_CASE("a client has 10 s to ask, and a process 20 s to answer", "[listen]") {
  const Sandbox sandbox;
  CHECK(Script(sandbox, R"sh(
    serve sh -c 'echo $$ >pid; exec sleep 100'
    # Prints the seconds for which it could send a byte now and then, if that came to an end.
    trickle() (
      trap '' PIPE
      SECONDS=0
      exec 3<>"/dev/tcp/127.0.0.1/$port"
      printf "$1" >&3
      for _ in {1..200}; do
        printf x >&3 2>/dev/null || { echo $SECONDS; break; }
        sleep 0.25
      done
    )
    await grep -x sleep "/proc/$(await test -s pid; cat pid)/comm"
    await get /pprof/heap
    trickle 'GET / HTTP/1.0\r\nX: ' >head & clients=$!
    trickle 'POST /pprof/symbol HTTP/1.0\r\nContent-Length: 999\r\n\r\n' >rest & clients+=" $!"
    kill -STOP "$(<pid)"
    await grep stopped "/proc/$(<pid)/status"
    status /pprof/heap
    kill -CONT "$(<pid)"
    wait $clients)sh") == "504 ");
  CHECK(std::stoi(sandbox.Read("head")) >= 10);
  CHECK(std::stoi(sandbox.Read("rest")) >= 10);
}

TEST_CASE("processes beyond 256 are left out, with a warning", "[listen]") {
  const Sandbox sandbox;
  Script(sandbox, R"sh(
    mkfifo hold
    serve --cpu bash -c 'exec 3<hold; for _ in {1..260}; do cat <&3 & done; wait'
    exec 3>hold
    trap 'exec 3>&-; wait' EXIT
    await grep 'only 256 processes' err
    await has_processes 256)sh");
}

TEST_CASE("a CPU profile of the program's own is not disturbed", "[listen]") {
  const Sandbox sandbox;
  CHECK(Script(sandbox, R"sh(
    build
    serve env CPUPROFILE=own ./subject ready serve
    await grep ready out
    await get /pprof/heap
    status '/pprof/profile?seconds=1')sh") == "409 ");
}

TEST_CASE("IPv6 is served", "[listen]") {
  const Sandbox sandbox;
  if (sandbox.Run("grep -w lo /proc/net/if_inet6").status != 0) {
    WARN("this machine has no IPv6");
    return;
  }
  CHECK(Script(sandbox, R"sh(
    serve '--listen=[::1]:0' sleep 60
    status /pprof/symbol --globoff
    http_proxy=$url PPROF_TMPDIR=. pprof --text "$url/pprof/heap" >&2
    echo "${url%:*}")sh") == "200 http://[::1]\n");
}

TEST_CASE("the server gives the command no descriptor, and changes no signal", "[listen]") {
  const Sandbox sandbox;
  // The last program runs without the library, which has a descriptor of its own. The signals
  // from 29 on are cut off, since glibc sets two of them in any process that starts a thread.
  const std::string command =
      GENERATE(" env -u LD_PRELOAD ls /proc/self/fd",
               " env -u LD_PRELOAD grep -Po '^Sig(Blk|Ign):\\t.{9}\\K.*' /proc/self/status");
  CHECK(sandbox.Must("tallyprof --listen=0" + command) == sandbox.Must(command));
}

TEST_CASE("what servers do to themselves does not cut the channel", "[listen]") {
  const Sandbox sandbox;
  const std::string command =
      GENERATE("./subject nap close ready serve", "./subject nobody ready serve",
               "./subject ready forks", "sh -c './subject spin ready serve; :'");
  Script(sandbox, "chmod 755 .; build; serve " + command + R"sh(
    await grep ready out
    await get '/pprof/profile?seconds=1' -o cpu)sh");
  CHECK(Report(sandbox, "cpu").Cum("serve") > 0);
  CHECK_THAT(sandbox.Read("err"), !Contains("cannot"));
}

TEST_CASE("the channel's thread does not keep a process alive", "[listen]") {
  const Sandbox sandbox;
  Script(sandbox, "build");
  CHECK(sandbox.Run("tallyprof --listen=0 ./subject leave", 20).status == 0);
  CHECK(sandbox.Run("CPUPROFILE_INTERVAL=1 tallyprof --listen=0 ./subject leave", 20).status == 0);
}

}  // namespace
}  // namespace tally::test
