// Threads wait for locks that others hold. It prints each wait, in nanoseconds.
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <thread>

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Shop {
  std::mutex free_lock;
  std::mutex table_lock;
} shop;

template <typename Function>
std::thread Timed(Function wait) {
  return std::thread([=] {
    const auto start = Clock::now();
    wait();
    std::printf("%lld\n", static_cast<long long>((Clock::now() - start) / 1ns));
  });
}

[[gnu::noinline]] void Lookup() { const std::lock_guard guard(shop.table_lock); }

[[gnu::noinline]] std::thread Rebuild() {
  const std::lock_guard guard(shop.table_lock);
  std::thread waiter = Timed(Lookup);
  std::this_thread::sleep_for(300ms);
  return waiter;
}

// It lets go by waiting for a condition.
[[gnu::noinline]] std::thread Audit() {
  std::unique_lock guard(shop.table_lock);
  std::thread waiter = Timed(Lookup);
  std::this_thread::sleep_for(150ms);
  std::condition_variable().wait_for(guard, 100ms);
  return waiter;
}

[[gnu::noinline]] void Prepare(std::shared_mutex& lock) { const std::shared_lock guard(lock); }
[[gnu::noinline]] void Scan(std::shared_mutex& lock) { const std::shared_lock guard(lock); }

[[gnu::noinline]] std::thread Resize(std::shared_mutex& lock) {
  const std::lock_guard guard(lock);
  std::thread waiter = Timed([&] { Scan(lock); });
  std::this_thread::sleep_for(200ms);
  return waiter;
}

int main() {
  for (int count = 0; count < 1000; ++count) const std::lock_guard guard(shop.free_lock);
  Rebuild().join();
  Audit().join();
  const auto nameless = std::make_unique<std::shared_mutex>();
  Prepare(*nameless);
  Resize(*nameless).join();
}
