// Fills blocks of 3 MiB, or with an argument does not, and says whether the last may have huge
// pages.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char** words) {
  (void)words;
  char* block = NULL;
  for (int index = 0; index < 40; ++index)
    memset(block = malloc(3 << 20), 1, count > 1 ? 1 : 3 << 20);
  const uintptr_t last = (uintptr_t)block + (3 << 20) - 1;
  FILE* maps = fopen("/proc/self/smaps", "r");
  int inside = 0;
  for (char line[512]; fgets(line, sizeof line, maps) != NULL;) {
    unsigned long start, end;
    if (sscanf(line, "%lx-%lx", &start, &end) == 2) inside = start <= last && last < end;
    if (inside && strncmp(line, "VmFlags:", 8) == 0) puts(strstr(line, " hg") ? "huge" : "small");
  }
  return 0;
}
