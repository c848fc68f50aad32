// Known answer: passes the probe shop/sale with -1, -2 and -3; touches 5,000 new pages in touch; writes
// 3,000 bytes to data.txt and reads them back in a child; then reuses the descriptor for a pipe.
#include "work.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

NOINLINE void sell(int price) { DTRACE_PROBE1(shop, sale, price); }

NOINLINE void touch(long pages) {
  long size = sysconf(_SC_PAGESIZE);
  volatile char *memory = mmap(NULL, pages * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void *)memory, pages * size, MADV_NOHUGEPAGE);
  for (long i = 0; i < pages; i++) memory[i * size] = 1;
}

int main(void) {
  static char block[1000];
  for (int i = 1; i <= 3; i++) sell(-i);
  touch(5000);
  int file = open("data.txt", O_RDWR | O_CREAT, 0600), ends[2];
  for (int i = 0; i < 3; i++)
    if (write(file, block, sizeof block) < 0) abort();
  if (fork() == 0) {
    int copy = dup(file);
    for (long at = 0; pread(copy, block, sizeof block, at) > 0;) at += sizeof block;
    _exit(0);
  }
  wait(NULL);
  // Long enough for a kernel that does not report paths.
  usleep(200000);
  close(file);
  return pipe(ends) || write(ends[1], block, 7) != 7 || read(ends[0], block, 7) != 7;
}
