// Loads, calls and unloads many plugins in turn, each a copy of plugin.so with a build id of its
// own. That is this file with -DPLUGIN -Wl,--build-id=0x0123456789abcdef.
//   plugins absolute|relative|same COUNT
// It prints the microseconds of CPU time that this took, less the making of the copies.
#ifdef PLUGIN

__attribute__((noinline)) static int inner(int x) { return x + 1; }
int plug(int x) { return inner(x); }

#else

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char** argv) {
  static char image[1 << 18], folder[2048], name[4096];
  FILE* original = fopen("plugin.so", "r");
  if (argc != 3 || original == NULL || getcwd(folder, sizeof folder) == NULL) return 2;
  const size_t size = fread(image, 1, sizeof image, original);
  char* build_id = memmem(image, size, "\x01\x23\x45\x67\x89\xab\xcd\xef", 8);
  if (build_id == NULL) return 2;

  clock_t used = 0;
  for (int number = 0; number < atoi(argv[2]); ++number) {
    snprintf(name, sizeof name, "%s/plugin-%d.so", strcmp(argv[1], "relative") == 0 ? "." : folder,
             strcmp(argv[1], "same") == 0 ? 0 : number);
    memcpy(build_id, &number, sizeof number);
    FILE* copy = fopen(name, "w");
    if (copy == NULL || fwrite(image, size, 1, copy) != 1 || fclose(copy) != 0) return 2;

    used -= clock();
    void* library = dlopen(name, RTLD_NOW);
    if (library == NULL) return 1;
    ((int (*)(int))dlsym(library, "plug"))(number);
    dlclose(library);
    used += clock();
    unlink(name);
  }
  printf("%ld\n", (long)used);
}

#endif
