/* What the linker and the run-time library have a part in. */
#include "check.h"
#include <pthread.h>

static int order;
__attribute__((constructor(200))) static void second(void) { order = order * 10 + HIDE(int, 2); }
__attribute__((constructor(101))) static void first(void) { order = order * 10 + HIDE(int, 1); }
__attribute__((destructor)) static void last(void) { puts("done"); }

int named(void) __asm__("a.name$of_its_own");
OPAQUE int named(void) { return 7; }
int other_name(void) __attribute__((weak, alias("a.name$of_its_own")));
extern int absent(void) __attribute__((weak));
__attribute__((visibility("protected"))) int guarded = 3;
__attribute__((visibility("hidden"))) int *const pointers[] = {&guarded, &guarded + 1};
__attribute__((common)) int tentative;
__attribute__((selectany)) int chosen = 5;
__attribute__((section("listed"), used)) static const int one = 1, two = 2;
extern const int __start_listed[], __stop_listed[];

static _Thread_local int own = 40;
_Thread_local long long exported;
static _Atomic int words;
static _Atomic unsigned char bytes[2];
static _Atomic long long pairs;
static _Atomic float halves;

static void *work(void *address_in_main) {
    CHECK(address_in_main != &own && own++ == 40 && exported++ == 0);
    for (int i = 0; i < 1000; i++) {
        __c11_atomic_fetch_add(&words, 3, __ATOMIC_RELAXED);
        bytes[1]--;
        pairs += 0xffffffff;
        halves += .5f;
    }
    __c11_atomic_thread_fence(__ATOMIC_SEQ_CST);
    return 0;
}

static void threads(void) {
    pthread_t workers[3];
    own = exported = 9;
    for (int i = 0; i < 3; i++)
        pthread_create(&workers[i], 0, work, &own);
    for (int i = 0; i < 3; i++)
        pthread_join(workers[i], 0);
    CHECK(own == 9 && words == 9000 && bytes[0] == 0 && bytes[1] == 72 && pairs == 3000ll * 0xffffffff && halves == 1500);
    int expected = 1;
    CHECK(!__c11_atomic_compare_exchange_strong(&words, &expected, 2, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));
    CHECK(expected == 9000 && __c11_atomic_exchange(&words, 0, __ATOMIC_RELEASE) == 9000 && words == 0);
}

int main(void) {
    CHECK(order == 12 && other_name() == 7 && !absent && pointers[HIDE(int, 1)][-1] == 3 && tentative + chosen == 5);
    CHECK(__stop_listed - __start_listed == 2 && __start_listed[0] + __start_listed[1] == 3);
    threads();
}
