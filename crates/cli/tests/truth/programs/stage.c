// Built twice, with NAME defined differently, it has two functions at one address. As a program it runs
// NAME, then execs its arguments, from a second thread if FROM_THREAD is defined.
#include "work.h"
#include <pthread.h>
#include <unistd.h>

NOINLINE void NAME(void) { SPIN(150000000); }

void enter(void) { NAME(); KEEP_FRAME; }

static void *go_on(void *argv) {
  if (*(char **)argv) execv(*(char **)argv, argv);
  return NULL;
}

int main(int argc, char **argv) {
  (void)argc;
  enter();
#ifdef FROM_THREAD
  pthread_t thread;
  return pthread_create(&thread, NULL, go_on, argv + 1) || pthread_join(thread, NULL);
#else
  return go_on(argv + 1) != NULL;
#endif
}
