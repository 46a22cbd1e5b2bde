// For jemalloc: sizes that are its own classes, from two threads.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>

void* volatile kept;

void Tiny(void) {
  for (int i = 0; i < 20000; ++i) kept = malloc(8);
}

void Big(void) {
  for (int i = 0; i < 20; ++i) kept = calloc(1, 1 << 16);
}

void Churn(void) {
  for (int i = 0; i < 500; ++i) free(kept = malloc(4096));
}

void* Worker(void* unused) {
  pthread_setname_np(pthread_self(), "worker");
  Big();
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, Worker, NULL);
  pthread_join(thread, NULL);
  Tiny();
  Big();
  Churn();
}
