#include "lib/leak/world.h"

#include <algorithm>
#include <csignal>

namespace tally::leak {

Problem World::Stop(const std::function<void()>& work, const SignalsBlocked&) {
  MappedVector<pid_t> others;
  Problem problem = FindNewThreads(others);
  if (!problem.empty()) return problem;
  if (others.empty()) {
    work();
  } else if (!StopByTracing(work, problem)) {
    threads.Clear();
    registers.Clear();
    problem = StopBySignal(work);
  }
  return problem.empty() && (threads.failed() || registers.failed()) ? kNoMemory : problem;
}

void World::AddRegisters(std::span<const std::byte> bytes) {
  for (uintptr_t word; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    if (word != 0) registers.Push(word);
  }
}

Problem World::FindNewThreads(MappedVector<pid_t>& known) const {
  std::ranges::sort(known);
  const size_t old_count = known.size();
  bool found_self = false;  // It is not there if /proc is that of another PID namespace.
  const auto visit = [&](pid_t tid) {
    if (tid == checking_tid_) {
      found_self = true;
    } else if (!std::binary_search(known.begin(), known.begin() + old_count, tid)) {
      known.Push(tid);
    }
  };
  if (!ForEachTask(visit, TaskFolder().c_str()) || !found_self) return kNoProc;
  return known.failed() ? kNoMemory : Problem();
}

bool World::HasEnded(pid_t tid) const {
  if (tgkill(pid_, tid, 0) != 0) return errno == ESRCH;
  char buffer[64];
  const std::string_view status = ReadTaskFile(tid, "stat", buffer);
  const std::string_view state = status.substr(status.rfind(')') + 1);
  return state.starts_with(" Z") || state.starts_with(" X");
}

std::string_view World::ReadTaskFile(pid_t tid, std::string_view name,
                                     std::span<char> buffer) const {
  return InputFile((TaskFolder() << '/' << tid << '/' << name).c_str()).Read(buffer);
}

FixedText<64> World::TaskFolder() const { return FixedText<64>() << "/proc/" << pid_ << "/task"; }

}  // namespace tally::leak
