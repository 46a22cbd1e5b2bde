#include <coroutine>

#define NOINLINE __attribute__((noinline))

struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> handle;
};

NOINLINE void inside() { asm volatile(""); }
NOINLINE void between() { asm volatile(""); }

NOINLINE Task produce() {
  for (int turn = 0; turn < 100; ++turn) {
    inside();
    co_await std::suspend_always();
  }
}

NOINLINE void drive(Task task) {
  while (!task.handle.done()) {
    task.handle.resume();
    between();
  }
  task.handle.destroy();
}

int main() { drive(produce()); }
