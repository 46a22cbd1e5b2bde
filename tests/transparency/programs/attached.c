// attached FOLDER COMMAND...: becomes the command once `tallyprof -p` is profiling this process.
// The profiler is not its child, and holds a lock on the folder until it has ended.
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/common.h"

int main(int count, char** words) {
  char pid[16], said[1000] = "";
  snprintf(pid, sizeof pid, "%d", getpid());
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  FILE* log = tmpfile();
  REQUIRE(count > 2 && log != NULL);
  if (fork() == 0) {
    if (fork() != 0) _exit(0);
    for (int number = 0; number < 3; ++number) dup2(fileno(log), number);
    REQUIRE(chdir(words[1]) == 0 && flock(open(".", O_RDONLY), LOCK_SH) == 0);
    return execlp("tallyprof", "tallyprof", "--wall", "-p", pid, "-o", pid, NULL);
  }
  wait(NULL);
  for (int pauses = 0; strstr(said, "profiling process") == NULL; ++pauses) {
    REQUIRE(pauses < 30000 && usleep(1000) == 0 &&
            pread(fileno(log), said, sizeof said - 1, 0) >= 0);
  }
  fclose(log);
  return execvp(words[2], words + 2);
}
