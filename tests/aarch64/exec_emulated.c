// Preloaded into the tests and their shells, this runs under EMULATOR (a list of strings) each
// program that the kernel refuses for being aarch64's. So no test needs to know of the emulator,
// and nothing is registered with the kernel. It may run after vfork, so it does not allocate.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int (*libc_execvp)(const char*, char* const[]);

__attribute__((constructor)) static void FindLibc(void) {
  libc_execvp = dlsym(RTLD_NEXT, "execvp");
}

static int IsForeign(const char* path) {
  Elf64_Ehdr header;
  const int file = open(path, O_RDONLY | O_NONBLOCK);
  if (file < 0) return 0;
  const int is_whole = pread(file, &header, sizeof header, 0) == sizeof header;
  close(file);
  return is_whole && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == EM_AARCH64;
}

static size_t Length(char* const words[]) {
  size_t length = 0;
  while (words[length] != NULL) ++length;
  return length;
}

int execve(const char* path, char* const arguments[], char* const variables[]) {
  if (!IsForeign(path)) return (int)syscall(SYS_execve, path, arguments, variables);
  const char* const emulator[] = {EMULATOR};
  const size_t argument_count = Length(arguments);
  const size_t variable_count = Length(variables);
  const char* command[sizeof emulator / sizeof *emulator + argument_count + 2 * variable_count + 3];
  const char* kept[variable_count + 1];
  const char** next_word = mempcpy(command, emulator, sizeof emulator);
  const char** next_kept = kept;
  // A preload is for the program, not for the emulator, unless it is this library.
  for (char* const* variable = variables; *variable != NULL; ++variable) {
    if (strstr(*variable, "LD_PRELOAD=") != *variable) {
      *next_kept++ = *variable;
    } else if (strstr(*variable, "exec_emulated") == NULL) {
      *next_word++ = "-E";
      *next_word++ = *variable;
    }
  }
  *next_kept = NULL;
  *next_word++ = "-0";
  *next_word++ = arguments[0];
  *next_word++ = path;
  memcpy(next_word, arguments + 1, argument_count * sizeof *arguments);
  return (int)syscall(SYS_execve, command[0], command, kept);
}

int execv(const char* path, char* const arguments[]) { return execve(path, arguments, environ); }

int execvp(const char* path, char* const arguments[]) {
  return strchr(path, '/') != NULL ? execv(path, arguments) : libc_execvp(path, arguments);
}
