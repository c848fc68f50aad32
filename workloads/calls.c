// Known answer: seek calls lseek COUNT times, with the offsets 0, 1, 2 and so on.
// usage: calls [COUNT]
#include "work.h"
#include <fcntl.h>
#include <unistd.h>

NOINLINE void seek(int file, long offset) { lseek(file, offset, SEEK_SET); KEEP_FRAME; }

int main(int argc, char **argv) {
  long count = arg(argc, argv, 1, 1000000);
  int file = open("/dev/null", O_RDONLY);
  for (long i = 0; i < count; i++) seek(file, i);
}
