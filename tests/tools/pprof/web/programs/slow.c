// Serve takes 1 ms on 98 calls of 100, and 200 ms on the other two.
#include <unistd.h>

static void Serve(int request) { usleep(request % 50 == 0 ? 200000 : 1000); }

int main(void) {
  for (int request = 0; request < 100; request++) Serve(request);
}
