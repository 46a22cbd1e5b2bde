// Allocation patterns of several threads.
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <latch>
#include <mutex>

#include "common.h"

namespace {

constexpr int kThreads = 2;

// A bounded queue of batches of blocks.
class Channel {
 public:
  using Batch = std::array<char*, 1024>;

  void Send(Batch* batch) {
    std::unique_lock guard(lock_);
    changed_.wait(guard, [&] { return batches_.size() < 64; });
    batches_.push_back(batch);
    changed_.notify_all();
  }

  Batch* Receive() {
    std::unique_lock guard(lock_);
    changed_.wait(guard, [&] { return !batches_.empty(); });
    Batch* batch = batches_.front();
    batches_.pop_front();
    changed_.notify_all();
    return batch;
  }

 private:
  std::mutex lock_;
  std::condition_variable changed_;
  std::deque<Batch*> batches_;
};

// Like xmalloc-test: half of the threads only allocate, and the others only free.
void ProduceAndConsume(int threads, size_t least, size_t most) {
  Channel channel;
  OnThreads(threads, [&](int index) {
    Random random(index);
    for (int step = 0; step < 20'000 / threads; ++step) {
      if (index % 2 == 0) {
        auto* batch = new Channel::Batch;
        for (char*& block : *batch) block = Touched(random.Between(least, most));
        channel.Send(batch);
      } else {
        Channel::Batch* batch = channel.Receive();
        for (char* block : *batch) std::free(Keep(block + *block - 1));
        delete batch;
      }
    }
  });
}

// Like larson: a worker replaces blocks for a while, ends, and leaves them to its successor.
void Server() {
  OnThreads(2 * kThreads, [](int index) {
    Random random(index);
    std::vector<char*> blocks(5000);
    for (int worker = 0; worker < 100; ++worker) {
      std::thread([&] {
        for (int step = 0; step < 50'000; ++step) {
          char*& block = blocks[random.Below(blocks.size())];
          std::free(block);
          block = Touched(random.Between(8, 1000));
        }
      }).join();
    }
    for (char* block : blocks) std::free(block);
  });
}

// Like cache-scratch: each thread is handed one of several adjacent blocks, frees it, and then
// writes to blocks of its own. They are slow if they still share a cache line.
void FalseSharing() {
  char* handed[kThreads];
  for (char*& block : handed) block = Touched(8);
  OnThreads(kThreads, [&](int index) {
    std::free(handed[index]);
    for (int round = 0; round < 1000; ++round) {
      char* block = Touched(8);
      volatile char* bytes = block;
      for (int write = 0; write < 200'000; ++write) bytes[write % 8] = bytes[write % 8] + 1;
      std::free(block);
    }
  });
}

// Like mstress and rptest: generations of threads fill blocks of mixed sizes, keep some, and swap
// some with each other.
void Exchange(int threads, int generations, int steps, size_t size_bits) {
  std::vector<std::atomic<char*>> shared(1000);
  for (int generation = 0; generation < generations; ++generation) {
    std::latch all_alive(threads);
    OnThreads(threads, [&](int index) {
      Random random(generation * threads + index);
      std::vector<char*> own(2000);
      for (int step = 0; step < steps; ++step) {
        char*& block = own[random.Below(own.size())];
        if (random.Below(8) == 0) block = shared[random.Below(shared.size())].exchange(block);
        std::free(block);
        const size_t size = random.Spread(3, random.Below(100) == 0 ? size_bits : 9);
        block = Touched(size);
        Keep(std::memset(block, 1, size));
      }
      all_alive.arrive_and_wait();
      for (char* block : own) std::free(block);
    });
  }
  for (char* block : shared) std::free(block);
}

}  // namespace

std::vector<Pattern> ThreadedPatterns() {
  return {{"producer-consumer", [] { ProduceAndConsume(kThreads, 64, 64); }},
          {"producers-consumers", [] { ProduceAndConsume(4 * kThreads, 16, 512); }},
          {"server", Server},
          {"false-sharing", FalseSharing},
          {"exchange", [] { Exchange(2 * kThreads, 10, 200'000, 19); }},
          {"many-threads", [] { Exchange(200, 5, 6000, 14); }}};
}
