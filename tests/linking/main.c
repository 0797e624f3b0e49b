// Uses the library, replaces two of its symbols, and steps thread-local variables in threads that run at once.
#include "library.h"
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 3 };

int replaceable(void) { return 2; }
int replaceable_variable = 4;

__thread int mine = 7;
static __thread char far_end[70000];
static pthread_barrier_t barrier;

static void *work(void *argument) {
    int *result = argument, by = *result;
    for (int round = 0; round < 3; round++) {
        mine += by;
        shared_slot += 1000;
        far_end[69999] += (char)by;
        *own_slot() += by;
        pthread_barrier_wait(&barrier);
        *result = step_slots(by) + mine + far_end[69999] + *own_slot();
    }
    return NULL;
}

int main(void) {
    static const unsigned char code[] = {1, 2, 1, 2, 0};
    printf("%d %d", calls_replaceable(), address_of_replaceable() == replaceable);
    counter += 10;
    int bumped = bump(2);
    printf(" %d %d %s", bumped, counter, name_of(5));
    for (int kind = 0; kind < 7; kind++)
        printf(" %d", classify(kind, 4));
    printf(" %d %.2f %llu", interpret(code), polynomial(2), divide(1ULL << 40, 1000));
    printf(" %zu %d", length_of("four"), has_absent());

    pthread_t threads[THREADS];
    int results[THREADS] = {1, 2, 3};
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int index = 0; index < THREADS; index++)
        pthread_create(&threads[index], NULL, work, &results[index]);
    for (int index = 0; index < THREADS; index++) {
        pthread_join(threads[index], NULL);
        printf(" %d", results[index]);
    }
    printf(" %d %d\n", mine, shared_slot);
    return 0;
}
