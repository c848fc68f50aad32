// Spends its time under a signal handler, in a frame of variable size, in the vDSO, in a callback of
// the C library, and on a thread whose name is not UTF-8.
#define _GNU_SOURCE
#include "work.h"
#include <pthread.h>
#include <signal.h>

NOINLINE void handler(int signal) { (void)signal; SPIN(60000000); }
NOINLINE void signalled(void) { raise(SIGUSR1); KEEP_FRAME; }
NOINLINE void under_array(volatile char *array) { array[0] = 0; SPIN(60000000); }
NOINLINE void with_array(int size) { char array[size]; under_array(array); KEEP_FRAME; }
NOINLINE void ask_time(void) { for (int i = 0; i < 2000000; i++) now(); }
NOINLINE int compare(const void *first, const void *second) { SPIN(60000000); return first != second; }

NOINLINE void *named(void *unused) {
  pthread_setname_np(pthread_self(), "caf\xc3\xa9 \xff");
  SPIN(60000000);
  return unused;
}

int main(int argc, char **argv) {
  pthread_t thread;
  char *pair[] = {argv[0], argv[0]};
  signal(SIGUSR1, handler);
  signalled();
  with_array(argc * 1000);
  ask_time();
  qsort(pair, 2, sizeof *pair, compare);
  return pthread_create(&thread, NULL, named, NULL) || pthread_join(thread, NULL);
}
