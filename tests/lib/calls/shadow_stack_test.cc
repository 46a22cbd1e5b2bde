// The shadow stack's repair, on real machine stacks. The functions here stand for the hooks.
#include "lib/calls/shadow_stack.h"

#include <ucontext.h>

#include <csignal>
#include <functional>
#include <thread>
#include <vector>

#include "lib/base/arena.h"
#include "tests/support/catch.h"
#include "tests/support/random.h"

namespace tally::test {
namespace {

using Path = std::vector<uintptr_t>;

thread_local ShadowStack* own_stack = nullptr;

// Out of line, since a fiber may come back on another thread.
[[gnu::noinline]] ShadowStack& Stack() {
  if (own_stack == nullptr) {
    own_stack = NewForever<ShadowStack>();
    own_stack->Begin(SignalsBlocked());
  }
  return *own_stack;
}

uintptr_t ToAddress(void* pointer) {
  return cpu::StripSignature(reinterpret_cast<uintptr_t>(pointer));
}

[[gnu::noinline]] void Enter(uintptr_t callee, void* call_site) {
  const Frame frame = {cpu::CallerStackPointer(), callee, ToAddress(__builtin_return_address(0)),
                       ToAddress(call_site)};
  const MachineFrames frames(Cursor(cpu::Here()), frame);
  Stack().Push(frame, Stack().FindCaller(frames, frame));
}

[[gnu::noinline]] uintptr_t Exit(uintptr_t callee, void* call_site) {
  const Frame frame = {cpu::CallerStackPointer(), callee, ToAddress(__builtin_return_address(0)),
                       ToAddress(call_site)};
  return Stack().Pop(cpu::Here(), frame).callee;
}

// An instrumented function. An exception leaves it without its exit hook, as under Clang.
// Returns whether that hook found its frame.
[[gnu::noinline]] bool Call(uintptr_t callee, const std::function<void()>& body) {
  Enter(callee, __builtin_return_address(0));
  body();
  return Exit(callee, __builtin_return_address(0)) == callee;
}

// What a new call finds above itself.
Path Callers() {
  Path path;
  Call(99, [&] {
    for (const Frame* frame = Stack().top() - 1; !frame->is_sentinel(); --frame) {
      path.insert(path.begin(), frame->callee);
    }
  });
  return path;
}

void Wander(Random& random, Path& path, size_t& steps, int& errors) {
  while (steps > 0 && random.Below(4) != 0) {
    --steps;
    const size_t depth = path.size();
    path.push_back(1 + random.Below(5));
    try {
      errors += !Call(path.back(), [&] { Wander(random, path, steps, errors); });
    } catch (int) {
      if (depth > 0 && random.Below(2) == 0) throw;
    }
    path.resize(depth);
    errors += Callers() != path;
  }
  if (!path.empty() && random.Below(3) == 0) throw 0;
}

TEST_CASE("frames that were left without their exit hooks are dropped", "[shadow]") {
  ForGrowingSizes([](Random& random, size_t size) {
    Path path;
    int errors = 0;
    for (size_t steps = 3 * size; steps > 0;) Wander(random, path, steps, errors);
    CHECK(errors == 0);
  });
}

TEST_CASE("a handler has no caller, and puts back the top that it found", "[shadow]") {
  static std::vector<Path> seen;
  struct sigaction action = {}, old = {};
  action.sa_flags = SA_NODEFER;
  action.sa_handler = [](int signal) {
    Call(10 + seen.size(), [&] {
      seen.push_back(Callers());
      if (seen.size() == 1) raise(signal);
      seen.push_back(Callers());
    });
  };
  sigaction(SIGUSR1, &action, &old);
  CHECK(Call(1, [] {
    const Frame* top = Stack().top();
    raise(SIGUSR1);
    CHECK(Stack().top() == top);
  }));
  sigaction(SIGUSR1, &old, nullptr);
  CHECK(seen == std::vector<Path>{{10}, {11}, {11}, {10}});
}

class Fiber {
 public:
  explicit Fiber(std::function<void(Fiber&)> body) : body_(std::move(body)) {
    getcontext(&own_);
    own_.uc_stack = {stack_.data(), 0, stack_.size()};
    makecontext(&own_, Run, 0);
  }
  void Resume() {
    starting_ = this;
    swapcontext(&resumer_, &own_);
  }
  void Yield() { swapcontext(&own_, &resumer_); }

 private:
  static void Run() {
    Fiber& fiber = *starting_;
    fiber.body_(fiber);
    fiber.Yield();
  }

  static inline Fiber* starting_ = nullptr;
  std::function<void(Fiber&)> body_;
  std::vector<char> stack_ = std::vector<char>(256 << 10);
  ucontext_t own_ = {}, resumer_ = {};
};

TEST_CASE("a fiber keeps its frames, whichever thread resumes it", "[shadow]") {
  std::vector<Path> seen;
  int exits_found = 0;
  const auto body = [&](uintptr_t name) {
    return [&, name](Fiber& self) {
      exits_found += Call(name, [&] {
        for (int turn = 0; turn < 3; ++turn) {
          exits_found += Call(5, [&] { self.Yield(); });
          seen.push_back(Callers());
        }
      });
    };
  };
  Fiber red(body(20)), blue(body(30));
  const bool migrates = GENERATE(false, true);
  CHECK(Call(1, [&] {
    for (int turn = 0; turn < 4; ++turn) {
      // This thread runs no hook after `blue`, and so still holds it when the other takes it.
      if (migrates && turn % 2 == 1) {
        std::thread([&] { red.Resume(), blue.Resume(); }).join();
        CHECK(Callers() == Path{1});
      } else {
        red.Resume(), blue.Resume();
      }
    }
  }));
  CHECK(seen == std::vector<Path>{{20}, {30}, {20}, {30}, {20}, {30}});
  CHECK(exits_found == 8);
}

}  // namespace
}  // namespace tally::test
