// Writes as many bytes as the second argument says into the eight of the local that the first names.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int count;

__attribute__((noinline)) static void fill(volatile void *start) {
    for (int index = 0; index < count; index++)
        ((volatile char *)start)[index] = 'x';
}

// A smaller local does not lie between the array and the canary.
__attribute__((noinline)) static int characters(void) {
    volatile char neighbour = 1;
    char buffer[8] __attribute__((aligned(4)));
    fill(buffer);
    return neighbour;
}

__attribute__((noinline)) static int words(void) {
    int buffer[2];
    fill(buffer);
    return 1;
}

__attribute__((noinline)) static int finish(void) { return count >= 0; }

__attribute__((noinline)) static int before_tail_call(void) {
    volatile char buffer[8] __attribute__((aligned(4), unused));
    for (int index = 0; index < count; index++)
        buffer[index] = 'x';
    return finish();
}

static void report(int number) { _exit(number == SIGABRT && write(1, "aborted", 7) == 7 ? 0 : 1); }

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    signal(SIGABRT, report);
    count = atoi(argv[2]);
    int result = *argv[1] == 'c' ? characters() : *argv[1] == 'w' ? words() : before_tail_call();
    printf("returned %d", result);
    return 0;
}
