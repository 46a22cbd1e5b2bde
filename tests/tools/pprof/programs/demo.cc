// Spends time and memory in known places. The argument multiplies the calls of Tick.
#include <pthread.h>

#include <cstdlib>

volatile long sink;
void* volatile kept[3];

[[gnu::noinline]] void Tick() { sink = 0; }

[[gnu::noinline]] void Spin(long rounds) {
  for (long i = 0; i < rounds; ++i) sink = sink + i;  // The hot line.
}

[[gnu::noinline]] void Left() {
  for (int i = 0; i < 3; ++i) Spin(60000000);
  kept[0] = std::malloc(3 << 20);
}

[[gnu::noinline]] void Right(int ticks) {
  Spin(60000000);
  for (int i = 0; i < ticks; ++i) Tick();
  kept[1] = new int[100];
  kept[2] = new int[100];
  delete[] static_cast<int*>(kept[2]);
}

void* Worker(void*) {
  pthread_setname_np(pthread_self(), "worker");
  Spin(60000000);
  return nullptr;
}

int main(int argc, char** argv) {
  Left();
  Right(1000 * (argc > 1 ? std::atoi(argv[1]) : 1));
  pthread_t thread;
  pthread_create(&thread, nullptr, Worker, nullptr);
  pthread_join(thread, nullptr);
}
