// confine VERDICT PROGRAM ARGUMENT...: starts the program under the filter, as systemd would.
#include "filter.h"

int main(int count, char** words) {
  if (count < 3) return 2;
  confine(words[1]);
  execvp(words[2], words + 2);
  return 2;
}
