// Starts 300 threads, prints a line, and goes on starting more until a line comes on standard input. Each
// thread then spends 4 ms of CPU time in member_work. At the end it prints how many there were.
#include "work.h"
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

enum { MOST = 600 };
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

NOINLINE void member_work(void) {
  for (struct timespec used = {0}, start = {0}; used.tv_nsec - start.tv_nsec < 4000000;) {
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    if (!start.tv_nsec) start = used;
    SPIN(50000);
  }
}

static void *member(void *unused) {
  pthread_rwlock_rdlock(&gate);
  member_work();
  return unused;
}

int main(void) {
  pthread_t threads[MOST];
  int count = 0;
  pthread_rwlock_wrlock(&gate);
  for (struct pollfd input = {.events = POLLIN}; count <= 300 || poll(&input, 1, 0) == 0; usleep(count < 300 ? 0 : 500)) {
    if (count < MOST && pthread_create(&threads[count++], NULL, member, NULL)) abort();
    if (count == 300 && write(1, "ready\n", 6) != 6) abort();
  }
  pthread_rwlock_unlock(&gate);
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  printf("%d\n", count);
}
