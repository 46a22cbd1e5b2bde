// Two threads with the same stacks: `twins STEPS_OF_FIRST STEPS_OF_SECOND`.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>

static char** arguments;

static void Step(void) {}

static void* Run(void* is_second) {
  pthread_setname_np(pthread_self(), is_second ? "second" : "first");
  for (int left = atoi(arguments[is_second ? 2 : 1]); left > 0; left--) Step();
  return NULL;
}

int main(int argc, char** argv) {
  arguments = argv;
  pthread_t first, second;
  pthread_create(&first, NULL, Run, NULL);
  pthread_create(&second, NULL, Run, &argc);
  return pthread_join(first, NULL) + pthread_join(second, NULL);
}
