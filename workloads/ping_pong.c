// Two threads pass a byte back and forth through pipes, with 15 us of work in each round, which makes
// about 100,000 context switches a second.
// usage: ping_pong [ROUNDS]   (two switches a round)
#include "work.h"
#include <pthread.h>
#include <unistd.h>

static int ping[2], pong[2];

NOINLINE void *answer(void *unused) {
  for (char byte; read(ping[0], &byte, 1) == 1;)
    if (write(pong[1], &byte, 1) != 1) abort();
  return unused;
}

int main(int argc, char **argv) {
  long rounds = arg(argc, argv, 1, 100000);
  pthread_t thread;
  if (pipe(ping) || pipe(pong) || pthread_create(&thread, NULL, answer, NULL)) abort();
  double start = now();
  for (long i = 0; i < rounds; i++) {
    char byte = 0;
    if (write(ping[1], &byte, 1) != 1 || read(pong[0], &byte, 1) != 1) abort();
    for (double until = now() + 15e-6; now() < until;) {}
  }
  printf("%.4f\n", now() - start);
}
