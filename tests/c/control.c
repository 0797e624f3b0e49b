/* Frames of every kind, and the ways to leave them. */
#include "check.h"
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

static OPAQUE int is_aligned(void *address, unsigned to) { return HIDE(uintptr_t, (uintptr_t)address) % to == 0; }

static OPAQUE double total(int count, ...) {
    va_list first, again;
    double sum = 0;
    va_start(first, count);
    va_copy(again, first);
    for (int i = 0; i < count; i++)
        sum += va_arg(first, long long), sum += va_arg(first, double);
    sum += va_arg(again, long long);
    va_end(first);
    va_end(again);
    return sum;
}

static OPAQUE void variable_frames(int length) {
    _Alignas(256) char aligned[3] = "ab";
    volatile uintptr_t places[3];
    for (int round = 0; round < 3; round++) {
        _Alignas(64) char line[length];
        memset(line, round, length);
        CHECK(total(5, 1ll, .5, 2ll, .5, 3ll, .5, 4ll, .5, 5ll, .5) == 18.5);
        places[round] = (uintptr_t)line;
        CHECK(places[round] == places[0] && is_aligned(line, 64) && line[0] == round && line[length - 1] == round);
    }
    CHECK(is_aligned(aligned, 256) && is_aligned(__builtin_alloca(length), 8) && !strcmp(aligned, "ab"));
}

static jmp_buf landing;
static OPAQUE void leave(int value) { longjmp(landing, value); }

static OPAQUE int jumps(int kept, double scale) {
    volatile int rounds = 0;
    if (setjmp(landing) == 3)
        return kept * scale + rounds;
    leave(++rounds + total(1, HIDE(long long, 0), 0.));
    return 0;
}

static OPAQUE int interpret(const char *code) {
    static const int offsets[] = {0, &&twice - &&add, &&end - &&add};
    int value = 1;
    goto *(&&add + offsets[*code++ - '0']);
add:
    value += 3;
    goto *(&&add + offsets[*code++ - '0']);
twice:
    value *= 2;
    goto *(&&add + offsets[*code++ - '0']);
end:
    return value;
}

static OPAQUE int barriers(int value) {
    long long wide = value;
    __asm__ volatile("" : "+r"(value), "+m"(wide) : : "memory");
    __asm__ goto("" : "+r"(value) : "r"(&wide) : : never);
    return value + wide;
never:
    return -1;
}

static OPAQUE void *caller(void) { return __builtin_return_address(0); }

static OPAQUE void addresses(void) {
    char local[16];
    void *volatile first = caller();
    CHECK((uintptr_t)first - (uintptr_t)addresses < 4096);
    CHECK((uintptr_t)__builtin_frame_address(0) - (uintptr_t)local + 4096 < 8192);
    __builtin_prefetch(local);
    __builtin___clear_cache(local, local + sizeof local);
}

/* For PowerPC, clang refuses any `musttail` that could recur. */
#ifndef __powerpc__
static int count_down(int left, int sum);
static int (*volatile again)(int, int) = count_down;

static OPAQUE int count_down(int left, int sum) {
    if (left == 0)
        return sum;
    __attribute__((musttail)) return again(left - 1, sum + 2);
}
#endif

int main(void) {
    variable_frames(HIDE(int, 1001));
    CHECK(jumps(HIDE(int, 10), HIDE(double, 1.5)) == 18);
    CHECK(interpret("01102") == 19 && barriers(HIDE(int, 4)) == 8);
    addresses();
#ifndef __powerpc__
    CHECK(count_down(HIDE(int, 2000000), 0) == 4000000);
#endif
    puts("done");
}
