// Known answer: COUNT children, which never exec, each spend 10 ms of CPU time in child_work.
#include "work.h"
#include <sys/wait.h>
#include <unistd.h>

NOINLINE void child_work(void) {
  while (clock() < CLOCKS_PER_SEC / 100) SPIN(100000);
}

int main(int argc, char **argv) {
  for (long i = 0; i < arg(argc, argv, 1, 500); i++) {
    if (fork() == 0) {
      child_work();
      _exit(0);
    }
    if (i > 0) wait(NULL);
  }
  wait(NULL);
}
