// Known answer: COUNT threads each spin and sleep by turns, ten times.
// usage: crowd [COUNT]
#include <pthread.h>
#include <unistd.h>

#include "work.h"

NOINLINE void *member(void *unused) {
  for (int i = 0; i < 10; i++) {
    SPIN(500000);
    usleep(1000);
  }
  return unused;
}

int main(int argc, char **argv) {
  long count = arg(argc, argv, 1, 1000);
  pthread_t *threads = calloc(count, sizeof *threads);
  for (long i = 0; i < count; i++)
    if (pthread_create(&threads[i], NULL, member, NULL)) return 1;
  for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
}
