/* Threads from both sides update the same variables. A lost update changes a total. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

enum { ROUNDS = 10000, THREADS = 4 };

/* The narrow members share a word, so that an update of one must keep the others. */
struct shared {
    uint8_t byte, swapped_byte;
    uint16_t half;
    uint32_t word, swapped_word, flipped, guarded, tickets;
    _Alignas(8) uint64_t pair;
    _Alignas(8) uint64_t swapped_pair;
    _Alignas(8) uint64_t mirrored;
    _Alignas(8) double real;
    uint8_t lock, flipped_byte;
    uint32_t torn, token;
};
extern struct shared shared;

#define INCREMENT_BY_SWAP(place, step, weak)                                                               \
    do {                                                                                                   \
        __typeof__(place) old = __atomic_load_n(&(place), __ATOMIC_RELAXED);                               \
        while (!__atomic_compare_exchange_n(&(place), &old, old + (step), weak, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) { \
        }                                                                                                  \
    } while (0)

#if SIDE == 0
#define work first_work
#else
#define work second_work
#endif

void *work(void *unused) {
    uint32_t token = 1;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        __atomic_fetch_add(&shared.byte, 3, __ATOMIC_RELAXED);
        __atomic_fetch_sub(&shared.half, 5, __ATOMIC_ACQUIRE);
        __atomic_fetch_add(&shared.tickets, __atomic_fetch_add(&shared.word, 1, __ATOMIC_SEQ_CST), __ATOMIC_RELAXED);
        __atomic_fetch_add(&shared.pair, 0x180000001, __ATOMIC_RELEASE);
        __atomic_fetch_xor(&shared.flipped, round * round, __ATOMIC_RELAXED);
        __atomic_fetch_xor(&shared.flipped_byte, round * 7, __ATOMIC_RELAXED);
        INCREMENT_BY_SWAP(shared.swapped_byte, 7, 0);
        INCREMENT_BY_SWAP(shared.swapped_word, 1, 1);
        INCREMENT_BY_SWAP(shared.swapped_pair, 0xffffffff, 0);
        token = __atomic_exchange_n(&shared.token, token + 1, __ATOMIC_SEQ_CST);
#ifdef __clang__
        __atomic_fetch_add(&shared.real, 0.5, __ATOMIC_SEQ_CST);
#else
        double old, new;
        __atomic_load(&shared.real, &old, __ATOMIC_RELAXED);
        do {
            new = old + 0.5;
        } while (!__atomic_compare_exchange(&shared.real, &old, &new, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
#endif
        __atomic_store_n(&shared.mirrored, round * 0x100000001ull, __ATOMIC_RELEASE);
        uint64_t mirrored = __atomic_load_n(&shared.mirrored, __ATOMIC_ACQUIRE);
        while (__atomic_exchange_n(&shared.lock, 1, __ATOMIC_ACQUIRE)) {
            sched_yield();
        }
        shared.guarded++;
        shared.torn += (uint32_t)mirrored != mirrored >> 32;
        __atomic_store_n(&shared.lock, 0, __ATOMIC_RELEASE);
    }
    return (void *)(uintptr_t)token;
}

#if SIDE == 1
struct shared shared;
void *first_work(void *);

int main(void) {
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++) {
        pthread_create(&threads[index], 0, index % 2 ? first_work : second_work, 0);
    }
    uint32_t tokens = 0;
    for (int index = 0; index < THREADS; index++) {
        void *token;
        pthread_join(threads[index], &token);
        tokens += (uintptr_t)token;
    }
    printf("%u %u %u %u %u\n", shared.byte, shared.swapped_byte, shared.half, shared.word, shared.swapped_word);
    printf("%u %u %u %u %u\n", shared.flipped, shared.flipped_byte, shared.guarded, shared.tickets, shared.torn);
    printf("%llx %llx %.1f %u\n", shared.pair, shared.swapped_pair, shared.real, tokens + shared.token);
}
#endif
