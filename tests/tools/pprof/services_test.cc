// What Parca and Pyroscope require of a profile (doc/formats.md), checked without our own reader.
#include <algorithm>
#include <ctime>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "lib/format/proto_fields.h"
#include "tests/support/catch.h"
#include "tests/support/report.h"
#include "tests/tools/pprof/fixtures.h"
#include "tools/pprof/base/gzip.h"

namespace tally::test {
namespace {

using namespace proto;

constexpr int64_t kSecond = 1'000'000'000;

class Message {
 public:
  explicit Message(const std::string& bytes) {
    for (protozero::pbf_reader reader(bytes); reader.next();) {
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        numbers_[reader.tag()].push_back(reader.get_uint64());
      } else {
        parts_[reader.tag()].push_back(reader.get_string());
      }
    }
  }

  const std::vector<std::string>& Parts(uint32_t tag) { return parts_[tag]; }
  uint64_t Number(uint32_t tag) { return numbers_[tag].empty() ? 0 : numbers_[tag].back(); }
  std::vector<uint64_t> Numbers(uint32_t tag) {
    std::vector<uint64_t> numbers = numbers_[tag];
    for (const std::string& packed : parts_[tag]) {
      const char *at = packed.data(), *end = at + packed.size();
      while (at != end) numbers.push_back(protozero::decode_varint(&at, end));
    }
    return numbers;
  }

 private:
  std::map<uint32_t, std::vector<uint64_t>> numbers_;
  std::map<uint32_t, std::vector<std::string>> parts_;
};

// Checks the rules that hold for every profile, and returns it.
Message Accepted(const Sandbox& sandbox, const std::string& name) {
  CAPTURE(name);
  const std::string bytes = sandbox.Read(name);
  Message top(pprof::IsGzip(bytes) ? pprof::Gunzip(bytes) : bytes);
  const std::vector<std::string>& strings = top.Parts(profile::kStringTable);
  CHECK(strings.at(0).empty());
  std::string all_strings;
  for (const std::string& text : strings) all_strings += text + '\n';
  sandbox.Write("strings", all_strings);
  CHECK(sandbox.Run("iconv -f UTF-8 -t UTF-32 strings").status == 0);

  for (const uint32_t table : {profile::kMapping, profile::kLocation, profile::kFunction}) {
    CAPTURE(table);
    uint64_t id = 0;
    for (const std::string& entry : top.Parts(table)) REQUIRE(Message(entry).Number(1) == ++id);
  }
  REQUIRE(top.Parts(profile::kPeriodType).size() == 1);
  for (const uint32_t field : {profile::kSampleType, profile::kPeriodType}) {
    for (const std::string& type : top.Parts(field)) {
      CHECK_THAT(strings.at(Message(type).Number(value_type::kType)), Matches("[^-:]+"));
    }
  }
  const auto is_in = [&](uint32_t table, uint64_t id) { return id - 1 < top.Parts(table).size(); };
  for (const std::string& entry : top.Parts(profile::kLocation)) {
    Message place(entry);
    const uint64_t mapping_id = place.Number(location::kMappingId);
    REQUIRE((mapping_id == 0 || is_in(profile::kMapping, mapping_id)));
    REQUIRE((place.Number(location::kAddress) != 0 || !place.Parts(location::kLine).empty()));
    for (const std::string& each : place.Parts(location::kLine)) {
      REQUIRE(is_in(profile::kFunction, Message(each).Number(line::kFunctionId)));
    }
  }
  CHECK(top.Parts(profile::kSample).size() <= 16000);
  for (const std::string& entry : top.Parts(profile::kSample)) {
    Message each(entry);
    REQUIRE(each.Numbers(sample::kValue).size() == top.Parts(profile::kSampleType).size());
    for (const uint64_t value : each.Numbers(sample::kValue)) REQUIRE(value <= INT64_MAX);
    REQUIRE(!each.Numbers(sample::kLocationId).empty());
    for (const uint64_t id : each.Numbers(sample::kLocationId))
      REQUIRE(is_in(profile::kLocation, id));
    for (const std::string& pair : each.Parts(sample::kLabel)) {
      REQUIRE_THAT(strings.at(Message(pair).Number(label::kKey)), Matches("[a-zA-Z_]\\w*"));
    }
  }
  CHECK(std::abs(static_cast<int64_t>(top.Number(profile::kTimeNanos)) / kSecond -
                 std::time(nullptr)) < 3600);
  return top;
}

TEST_CASE("services: the libraries' profiles and those of --proto are accepted", "[services]") {
  CHECK(Accepted(Demo(), "counted.prof").Number(profile::kDurationNanos) > 0);
  for (const std::string name : {"counted.prof", "plain.prof", "plain.heap"}) {
    CAPTURE(name);
    Pprof("--proto " + name + " >pushed");
    // Parca adds up over time just those profiles that have a duration.
    CHECK((Accepted(Demo(), "pushed").Number(profile::kDurationNanos) == 0) ==
          (name == "plain.heap"));
  }
  Pprof("--proto --show=Left plain.prof >pushed");
  Accepted(Demo(), "pushed");
  CHECK(Pprof("--text pushed") == Pprof("--text --show=Left plain.prof"));
}

TEST_CASE("services: a profile without a date gets that of its file", "[services]") {
  const Sandbox sandbox;
  sandbox.Must(
      "echo 'a;b 1' >stacks; pprof --proto - <stacks >piped; touch -d '-50 min' stacks; pprof "
      "--proto stacks >dated");
  CHECK(Accepted(sandbox, "dated").Number(profile::kTimeNanos) + 2900 * kSecond <
        Accepted(sandbox, "piped").Number(profile::kTimeNanos));
}

TEST_CASE("services: a heap of many sampled blocks has a sample for each stack", "[services]") {
  const Sandbox sandbox;
  std::string heap = "heap profile: 0: 0 [0: 0] @ heap_v2/1\n";
  for (int i = 0; i < 16001; ++i) heap += i % 2 ? "1: 8 [1: 8] @ 0x11\n" : "1: 16 [1: 16] @ 0x21\n";
  sandbox.Write("heap", heap);
  sandbox.Must("pprof --proto heap >pushed");
  CHECK(Accepted(sandbox, "pushed").Parts(profile::kSample).size() == 2);
  CHECK(sandbox.Must("pprof --collapsed pushed") == sandbox.Must("pprof --collapsed heap"));
}

TEST_CASE("services: a value's name is made fit for them, and stays for pprof", "[services]") {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const char* text : {"", "cpu-clock:u", "count", "other"})
    writer.add_string(profile::kStringTable, text);
  writer.add_bytes(profile::kSampleType, "\x08\x01\x10\x02");
  writer.add_bytes(profile::kSampleType, "\x08\x03\x10\x02");
  writer.add_bytes(profile::kSample, "\x10\x05\x10\x07\x1a\x02\x10\x03");  // A label has no key.
  writer.add_uint64(profile::kDefaultSampleType, 1);
  const Sandbox sandbox;
  sandbox.Write("perf", bytes);
  sandbox.Must("pprof --proto perf >pushed");
  Accepted(sandbox, "pushed");
  CHECK(sandbox.Must("pprof --text pushed") == "Total: 5 cpu-clock:u\n");
}

TEST_CASE("services: odd paths and thread names, and lines in other files", "[services]") {
  const Sandbox sandbox;
  sandbox.Write("main.c", R"(#include <sys/prctl.h>
    void Leaf(void) {}
    static void Split(void) {
      Leaf();
#line 7 "other.inc"
      Leaf();
    }
    void Second(void);
    int main(void) { prctl(PR_SET_NAME, "12345678901234ö"); Split(); Second(); })");
  sandbox.Write("second.c", "\n\nstatic void Split(void) {}\nvoid Second(void) { Split(); }");
  const bool has_plugin =
      sandbox.Run("tallyprof-cc gcc -g main.c second.c -o $'caf\\xe9'").status == 0;
  if (!has_plugin)
    sandbox.Must("gcc -g -finstrument-functions main.c second.c -lprofiler -o $'caf\\xe9'");
  sandbox.Must("CPUPROFILE=prof ./caf* && pprof --proto prof >pushed");
  for (const std::string name : {"prof", "pushed"}) {
    Accepted(sandbox, name);
    const Report report(sandbox, name);
    CHECK(report.Calls("Split", "Leaf") == 2);
    CHECK(std::ranges::count(report.functions, "Split", &Report::Function::name) == 2);
    CHECK_THAT(sandbox.Must("pprof --threads " + name), Contains("12345678901234"));
  }
}

TEST_CASE("services: what the launcher serves is accepted", "[services]") {
  const Sandbox sandbox;
  sandbox.Must(R"(. $TALLY_SOURCE/tests/tools/tallyprof/serve.bash
    build
    serve -- sh -c './subject hold workers; :'
    await has_processes 3
    start=$(date +%s%N)
    get '/debug/pprof/profile?seconds=0.2' >cpu
    echo $(($(date +%s%N) - start)) >elapsed
    get /debug/pprof/heap >heap
    get /debug/pprof/inuse >inuse
    touch stop; wait $launcher)");
  const uint64_t duration = Accepted(sandbox, "cpu").Number(profile::kDurationNanos);
  CHECK(duration > kSecond / 10);
  CHECK(duration < std::stoull(sandbox.Read("elapsed")));
  CHECK(Accepted(sandbox, "heap").Number(profile::kDurationNanos) == 0);
  CHECK(Accepted(sandbox, "inuse").Parts(profile::kSampleType).size() == 2);
  CHECK(Report(sandbox, "inuse").Flat("hold") == 2 * (64 << 20));
}

}  // namespace
}  // namespace tally::test
