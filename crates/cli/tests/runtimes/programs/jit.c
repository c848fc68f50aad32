// A runtime in small. It runs a loop from memory of its own, and with an argument writes a jitdump in which
// that loop is `first`, then moves, and then has `second` take its old place.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static const unsigned char LOOP[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3}; // dec rdi; jnz; ret
static char *const HERE = (char *)0x10000000, *const THERE = (char *)0x10000100;
static FILE *dump;

static uint64_t now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void record(uint64_t kind, const uint64_t *words, size_t size, const char *name) {
    uint64_t length = name ? strlen(name) + 1 : 0, header[] = {kind | (16 + size + length) << 32, now(CLOCK_MONOTONIC)};
    if (!dump) return;
    fwrite(header, sizeof header, 1, dump);
    fwrite(words, size, 1, dump);
    if (name) fwrite(name, length, 1, dump);
}

static void load(const char *name) {
    uint64_t words[] = {0, (uint64_t)HERE, (uint64_t)HERE, sizeof LOOP, 0};
    record(0, words, sizeof words, name);
}

#define RUNNER(name)                                                                                     \
    __attribute__((noipa)) void name(char *code) {                                                       \
        memcpy(code, LOOP, sizeof LOOP);                                                                 \
        for (uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + 50000000; now(CLOCK_THREAD_CPUTIME_ID) < end;) \
            ((void (*)(long))code)(1000000);                                                             \
    }
RUNNER(at_first)
RUNNER(once_moved)
RUNNER(once_replaced)

int main(int count, char **arguments) {
    (void)arguments;
    mmap(HERE, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (count > 1) {
        char name[40];
        uint32_t header[10] = {0x4A695444, 1, sizeof header, 62, 0, getpid()};
        sprintf(name, "jit-%d.dump", getpid());
        dump = fopen(name, "w+");
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
        fwrite(header, sizeof header, 1, dump);
    }
    load("first");
    at_first(HERE);
    uint64_t move[] = {0, (uint64_t)THERE, (uint64_t)HERE, (uint64_t)THERE, sizeof LOOP, 0};
    record(1, move, sizeof move, NULL);
    once_moved(THERE);
    load("second");
    once_replaced(HERE);
}
