#include "tools/tallyprof/attach/perf_sampler.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <set>

#include "tools/pprof/base/error.h"

namespace tally::launcher {
namespace {

// A user may lock 512 KiB for each processor, and more only within RLIMIT_MEMLOCK.
constexpr size_t kLargestRing = 4 << 20, kSmallestRing = 128 << 10;

// A process that starts threads all the time could keep us listing them. By then they inherit.
constexpr int kMostListings = 4;

[[noreturn]] void FailToOpen(int error) {
  const int level = KernelSetting("kernel/perf_event_paranoid").value_or(0);
  if (error == EACCES && level > 2) {
    pprof::Fail("kernel.perf_event_paranoid is {}: set it to 2, or run with CAP_PERFMON", level);
  }
  if (error == EMFILE) pprof::Fail("`ulimit -n` is too low for its threads on every processor");
  pprof::Fail("perf_event_open fails ({}): it may need CAP_PERFMON, or a seccomp filter forbids it",
              std::strerror(error));
}

// Removes it from the bytes. 0 if they are too few.
template <typename T>
T Take(std::string_view& bytes) {
  T value{};
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

}  // namespace

class PerfSampler::Ring {
 public:
  Ring(int event, size_t processors) : event_(event) {
    const auto page = static_cast<size_t>(getpagesize());
    size_ = kLargestRing;
    while (size_ > 4 * kSmallestRing && size_ * processors > 2 * kLargestRing) size_ /= 2;
    for (; size_ >= kSmallestRing; size_ /= 2) {
      void* start = mmap(nullptr, page + size_, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
      if (start == MAP_FAILED) continue;
      control_ = static_cast<perf_event_mmap_page*>(start);
      data_ = static_cast<const char*>(start) + page;
      return;
    }
    pprof::Fail("perf's buffers do not fit: raise kernel.perf_event_mlock_kb, or `ulimit -l`");
  }
  Ring(const Ring&) = delete;
  ~Ring() { munmap(control_, getpagesize() + size_); }

  int event() const { return event_; }

  // Those that are there now, so that a busy process cannot hold us here.
  template <typename Visitor>
  void ForEachRecord(Visitor visit) {
    const uint64_t head = __atomic_load_n(&control_->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = control_->data_tail; tail < head;) {
      perf_event_header header;
      std::memcpy(&header, data_ + tail % size_, sizeof header);
      const size_t first = std::min<size_t>(header.size, size_ - tail % size_);
      record_.assign(data_ + tail % size_, first).append(data_, header.size - first);
      tail += header.size;
      __atomic_store_n(&control_->data_tail, tail, __ATOMIC_RELEASE);
      visit(header.type, std::string_view(record_).substr(sizeof header));
    }
  }

 private:
  const int event_;
  perf_event_mmap_page* control_ = nullptr;
  const char* data_ = nullptr;
  size_t size_ = 0;
  std::string record_;
};

PerfSampler::PerfSampler(const Target& target, int64_t period_ns)
    : pid_(target.pid()), period_ns_(period_ns) {
  std::set<pid_t> known;
  for (int listing = 0; listing < kMostListings; ++listing) {
    const size_t count = known.size();
    for (const pid_t tid : target.Threads()) {
      if (known.insert(tid).second) Watch(tid);
    }
    if (known.size() == count) break;
  }
}

PerfSampler::~PerfSampler() = default;

// An event that new threads inherit must belong to one processor.
void PerfSampler::Watch(pid_t tid) {
  perf_event_attr wish = {};
  wish.size = sizeof wish;
  wish.type = PERF_TYPE_SOFTWARE;
  wish.config = PERF_COUNT_SW_TASK_CLOCK;
  wish.sample_period = period_ns_;
  wish.sample_type =
      PERF_SAMPLE_TID | PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  wish.sample_regs_user = kPerfRegisterMask;
  wish.sample_stack_user = kStackBytes;
  wish.inherit = wish.mmap = wish.exclude_hv = 1;
  const int processors = static_cast<int>(sysconf(_SC_NPROCESSORS_CONF));
  for (int processor = 0; processor < processors; ++processor) {
    const auto open = [&] {
      wish.exclude_kernel = !sees_kernel_;
      return static_cast<int>(
          syscall(SYS_perf_event_open, &wish, tid, processor, -1, PERF_FLAG_FD_CLOEXEC));
    };
    int event = open();
    if (event < 0 && errno == EACCES && std::exchange(sees_kernel_, false)) event = open();
    if (event < 0 && (errno == ESRCH || errno == ENODEV)) continue;  // Ended, or switched off.
    if (event < 0) FailToOpen(errno);
    events_.emplace_back(event, "");
    uint64_t id = 0;
    ioctl(event, PERF_EVENT_IOC_ID, &id);
    opened_on_[id] = tid;
    if (const auto ring = rings_.find(processor); ring == rings_.end()) {
      rings_.emplace(processor, std::make_unique<Ring>(event, processors));
    } else if (ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, ring->second->event()) != 0) {
      FailToOpen(errno);
    }
  }
}

void PerfSampler::Drain(const Reader& reader) {
  for (auto& [processor, ring] : rings_) {
    ring->ForEachRecord([&](uint32_t type, std::string_view record) {
      if (type == PERF_RECORD_SAMPLE) ReadSample(record, reader);
      if (type == PERF_RECORD_LOST) lost_ += Take<std::array<uint64_t, 2>>(record)[1];
      if (type == PERF_RECORD_MMAP && Take<pid_t>(record) == pid_) reader.on_new_code();
    });
  }
}

void PerfSampler::ReadSample(std::string_view record, const Reader& reader) {
  if (Take<pid_t>(record) != pid_) return;  // A child has inherited the event.
  StackCopy copy = {Take<pid_t>(record)};
  const pid_t opened_on = opened_on_[Take<uint64_t>(record)];
  if (counted_by_.try_emplace(copy.tid, opened_on).first->second != opened_on) return;
  if (Take<uint64_t>(record) != PERF_SAMPLE_REGS_ABI_64) return;
  for (const int number : kPerfRegisters) copy.registers[number] = Take<uint64_t>(record);
  const auto room = Take<uint64_t>(record);
  copy.bytes = record.substr(0, room);
  record.remove_prefix(copy.bytes.size());
  copy.bytes = copy.bytes.substr(0, Take<uint64_t>(record));
  reader.on_sample(copy);
}

}  // namespace tally::launcher
