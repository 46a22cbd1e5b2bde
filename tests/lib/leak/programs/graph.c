/* graph SEED: links blocks of distinct sizes at random, and keeps pointers to a few of them. */
#include <pthread.h>
#include <stdlib.h>

enum { kBlocks = 60 };

char* volatile roots[4];
static unsigned seed;

static size_t below(size_t end) { return rand_r(&seed) % end; }

static void* build(void* unused) {
  char* blocks[kBlocks];
  size_t sizes[kBlocks];
  for (int i = 0; i < kBlocks; ++i) {
    sizes[i] = 16 + 8 * (i + kBlocks * below(1 << below(10)));
    blocks[i] = calloc(1, sizes[i]);
  }
  for (int links = below(2 * kBlocks) + 4, link = 0; link < links; ++link) {
    const int from = below(kBlocks), to = below(kBlocks);
    char* pointer = blocks[to] + (below(2) ? below(sizes[to]) : 0);
    if (link < 4) {
      roots[link] = pointer;
    } else {
      ((char**)blocks[from])[below(sizes[from] / 8)] = pointer;
    }
  }
  for (int i = 0; i < kBlocks; ++i) ((char* volatile*)blocks)[i] = NULL;
  return unused;
}

int main(int count, char** words) {
  pthread_t thread;
  seed = atoi(words[count - 1]);
  pthread_create(&thread, NULL, build, NULL);
  return pthread_join(thread, NULL);
}
