/* Keeps a cache of 10 MB. Meanwhile it holds 40 MB for a moment, and then 20 MB. */
#include <stdlib.h>
#include <unistd.h>

void* volatile kept;

void* Take(size_t size) { return kept = malloc(size); }

void Cache(void) {
  for (int i = 0; i < 10240; ++i) Take(1024);
}

void Hold(size_t size) {
  void* block = Take(size);
  usleep(100000);
  free(block);
  usleep(100000);
}

void Load(void) { Hold(40 << 20); }
void Save(void) { Hold(20 << 20); }

int main(void) {
  Cache();
  usleep(100000);
  Load();
  Save();
}
