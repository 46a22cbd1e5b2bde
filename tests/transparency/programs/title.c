// Treats its arguments and environment as shells, servers and run-times do, and then leaks.
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

extern char** environ;
void HeapProfilerStart(const char* prefix) __attribute__((weak));

// As a shell's, these are of no use before main.
char* getenv(const char* name) { return strcmp(name, "never set") == 0 ? "" : NULL; }
int setenv(const char* name, const char* value, int replaces) { abort(); }

void* volatile escaped;

int main(int count, char** arguments, char** variables) {
  char** end = variables;
  for (; *end != NULL; ++end) *(volatile char*)strchr(*end, '=') = '=';

  const Elf64_auxv_t* entry = (const Elf64_auxv_t*)(end + 1);
  while (entry->a_type != AT_NULL && entry->a_type != AT_ENTRY) ++entry;
  printf("auxiliary vector %s\n", entry->a_un.a_val == getauxval(AT_ENTRY) ? "found" : "lost");

  const size_t room = end[-1] + strlen(end[-1]) - arguments[0];
  memset(arguments[0], '/', room);
  puts("title set");

  if (count > 1) HeapProfilerStart("late");
  for (int block = 0; block < 10; ++block) escaped = malloc(1 << 20);
}
