// Known answer: three and one reach the same recursion, DEPTH deep, and take 75 and 25 percent of the
// time. Only the frames at the far end of the stack tell them apart. Half the rounds run on a thread.
// usage: two_callers [DEPTH [ROUNDS]]   (about 160 bytes a frame, 4 ms a round)
#include "work.h"
#include <pthread.h>

static long depth, rounds;

NOINLINE void bottom(void) { SPIN(1000000); }

NOINLINE void descend(long left) {
  volatile char pad[144];
  pad[0] = (char)left;
  if (left > 1) descend(left - 1);
  else bottom();
  pad[1] = pad[0];
}

NOINLINE void three(void) { for (int i = 0; i < 3; i++) descend(depth); KEEP_FRAME; }
NOINLINE void one(void) { descend(depth); KEEP_FRAME; }

NOINLINE void *half(void *unused) {
  for (long i = 0; i < rounds / 2; i++) {
    three();
    one();
  }
  return unused;
}

int main(int argc, char **argv) {
  depth = arg(argc, argv, 1, 3000);
  rounds = arg(argc, argv, 2, 500);
  pthread_t thread;
  half(NULL);
  return pthread_create(&thread, NULL, half, NULL) || pthread_join(thread, NULL);
}
