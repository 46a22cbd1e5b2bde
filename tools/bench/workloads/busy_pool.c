// A few seconds of work, beside 1,000 threads that wait for a condition.
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static void* idle(void* unused) {
  pthread_mutex_lock(&lock);
  while (pthread_cond_wait(&never, &lock) == 0) continue;
  return unused;
}

static int compare(const void* left, const void* right) {
  return *(const int*)left - *(const int*)right;
}

int main(void) {
  enum { kCount = 10000 };
  static int numbers[kCount];
  pthread_t thread;
  for (int i = 0; i < 1000; ++i) {
    if (pthread_create(&thread, NULL, idle, NULL) != 0) return 1;
  }
  for (int round = 0; round < 4000; ++round) {
    for (int i = 0; i < kCount; ++i) numbers[i] = (int)(random() % kCount);
    qsort(numbers, kCount, sizeof *numbers, compare);
  }
  return 0;
}
