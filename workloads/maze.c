// Known answer: each walk takes 24 random turns, so hardly two samples have the same stack.
// THREADS share about MS milliseconds of work, or without MS never end. It prints a line once all have started.
// usage: maze [THREADS [MS]]
#include "work.h"
#include <pthread.h>

static long walks_each;
static pthread_barrier_t all_started;

static void walk(int depth, unsigned way);
NOINLINE void turn_left(int depth, unsigned way) { walk(depth - 1, way >> 1); KEEP_FRAME; }
NOINLINE void turn_right(int depth, unsigned way) { walk(depth - 1, way >> 1); __asm__ volatile("nop" ::: "memory"); }

static inline void walk(int depth, unsigned way) {
  if (depth == 0) {
    SPIN(20000);
  } else {
    (way & 1 ? turn_left : turn_right)(depth, way);
  }
}

static void *wander(void *number) {
  unsigned seed = (unsigned long)number;
  pthread_barrier_wait(&all_started);
  for (long i = 0; walks_each < 0 || i < walks_each; i++) walk(24, rand_r(&seed));
  return NULL;
}

int main(int argc, char **argv) {
  long count = arg(argc, argv, 1, 1), milliseconds = arg(argc, argv, 2, -1);
  walks_each = milliseconds < 0 ? -1 : milliseconds * 50 / count;
  pthread_t *threads = calloc(count, sizeof *threads);
  pthread_barrier_init(&all_started, NULL, count + 1);
  for (long i = 0; i < count; i++) pthread_create(&threads[i], NULL, wander, (void *)(i + 1));
  puts("started");
  fflush(stdout);
  pthread_barrier_wait(&all_started);
  for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
}
