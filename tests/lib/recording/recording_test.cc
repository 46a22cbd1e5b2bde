#include "lib/recording/recording.h"

#include <array>
#include <functional>
#include <future>

#include "tests/support/catch.h"
#include "tests/support/folder.h"

namespace tally::test {
namespace {

// It writes how much it has collected as a note, which both formats hold as text.
class Tally final : public Source {
 public:
  void Start(const Settings&) override { events += "start "; }
  void Stop() override {
    events += "stop ";
    total = 0;
  }
  void ForgetParent() override { pending = total = 0; }
  void Collect() override { total += std::exchange(pending, 0); }
  bool HasData() const override { return total != 0; }
  void Describe(CpuProfileHeader& header) const override { header.needs_proto |= needs_proto; }
  void WriteTo(ProfileWriter& writer) const override {
    if (while_writing) while_writing();
    writer.AddLost(total, "tallied");
  }
  uint64_t Periods() const override { return 7; }
  int64_t PollPeriod(const Settings&) const override { return poll_period; }

  std::string events;
  uint64_t pending = 0;
  uint64_t total = 0;
  bool needs_proto = false;
  int64_t poll_period = 0;
  std::function<void()> while_writing;
};

struct Fixture {
  ~Fixture() { recording.Stop(); }
  bool Start(const Settings& settings = {}) {
    return recording.Start(folder.PathOf("p"), settings);
  }
  bool IsBinary() const { return folder.Read("p").starts_with(std::string(8, '\0')); }

  Folder folder;
  Tally first, second;
  std::array<Source*, 2> sources = {&first, &second};
  Recording recording{sources};
};

TEST_CASE_METHOD(Fixture, "a recording writes what its sources have collected", "[recording]") {
  recording.Flush();
  CHECK(folder.List().empty());
  REQUIRE(Start());
  CHECK((!Start() && errno == EBUSY));
  first.pending = 3;
  second.pending = 40;
  recording.Flush();
  CHECK_THAT(folder.Read("p"), Contains("lost 3 tallied") && Contains("lost 40 tallied"));
  first.pending = 2;
  recording.StopIfNamed("other");
  CHECK(recording.MayBeRunning());
  recording.StopIfNamed(folder.PathOf("p"));
  CHECK_FALSE(recording.MayBeRunning());
  CHECK_THAT(folder.Read("p"), Contains("lost 5 tallied") && Contains("lost 40 tallied"));
  CHECK(second.events == "start stop ");
}

TEST_CASE_METHOD(Fixture, "a recording without a file starts no source", "[recording]") {
  CHECK((!recording.Start(folder.PathOf("none/p"), {}) && errno == ENOENT));
  CHECK_FALSE(recording.MayBeRunning());
  CHECK(first.events.empty());
}

TEST_CASE_METHOD(Fixture, "the format is the one asked for, or the one needed", "[recording]") {
  using Format = Settings::Format;
  Settings settings;
  settings.format = GENERATE(Format::kAuto, Format::kProto, Format::kLegacy);
  second.needs_proto = GENERATE(false, true);
  REQUIRE(Start(settings));
  recording.Stop();
  CHECK(IsBinary() == (settings.format == Format::kLegacy ||
                       (settings.format == Format::kAuto && !second.needs_proto)));
}

TEST_CASE_METHOD(Fixture, "a child has a file of its own, if it has done anything", "[recording]") {
  REQUIRE(Start());
  first.pending = 3;
  recording.Flush();
  recording.RestartInChild();
  const uint64_t work = second.pending = GENERATE(0, 9);
  recording.WriteBeforeExec();
  const std::string name = "p_" + std::to_string(getpid());
  CHECK(folder.List() == (work != 0 ? "p " + name + ' ' : "p "));
  CHECK_THAT(folder.Read("p"), Contains("lost 3 tallied"));
  recording.Stop();  // As if exec had failed.
  CHECK_THAT(folder.Read(name), Contains("lost " + std::to_string(work)) && !Contains("lost 3"));
}

TEST_CASE_METHOD(Fixture, "threads start, and read the state, during a snapshot", "[recording]") {
  REQUIRE(Start());
  std::future<std::string> other;
  std::future_status status = std::future_status::timeout;
  first.while_writing = [&] {
    other = std::async(std::launch::async, [&] {
      recording.OnThreadStart(ThreadListGuard());
      char name[5];
      return std::to_string(recording.ReadStatus(name).value_or(Recording::Status{}).periods) +
             name;
    });
    status = other.wait_for(std::chrono::seconds(20));
  };
  recording.Flush();
  first.while_writing = nullptr;
  CHECK(status == std::future_status::ready);
  CHECK(other.get() == "14" + folder.PathOf("p").substr(0, 4));
}

TEST_CASE_METHOD(Fixture, "sources are polled as often as the most eager asks", "[recording]") {
  CHECK(recording.PollPeriod({}) == 0);
  second.poll_period = 30;
  CHECK(recording.PollPeriod({}) == 30);
  first.poll_period = 20;
  CHECK(recording.PollPeriod({}) == 20);
}

}  // namespace
}  // namespace tally::test
