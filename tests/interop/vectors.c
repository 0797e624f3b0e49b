/* Vectors as arguments and results: in registers, on the stack, unnamed and in structs. */
#include <stdarg.h>
#include <stdio.h>

#define VECTOR(name, lane, bytes) typedef lane name __attribute__((vector_size(bytes)));

/* gcc and clang agree on sixteen bytes, and on ARM also on eight. */
#define FULL(each) \
    each(c16, signed char, 16) each(s16, short, 16) each(i16, int, 16) each(l16, long long, 16) \
    each(f16, float, 16) each(d16, double, 16)
#define HALF(each) \
    each(c8, signed char, 8) each(s8, short, 8) each(i8, int, 8) each(l8, long long, 8) each(f8, float, 8) \
    each(d8, double, 8)
#define OTHER(each) \
    each(c2, signed char, 2) each(c4, signed char, 4) each(s4, short, 4) each(i4, int, 4) each(f4, float, 4) \
    each(s32, short, 32) each(f32, float, 32) each(d32, double, 32) each(s128, short, 128)
#if !defined BESIDE_Gcc
#define ALL(each) FULL(each) HALF(each) OTHER(each)
#elif defined __arm__
#define ALL(each) FULL(each) HALF(each)
#else
#define ALL(each) FULL(each)
#endif

#define DECLARE(name, lane, bytes) \
    VECTOR(name, lane, bytes) \
    struct name { name first, second; }; \
    name mix_##name(int i, name a, float f, name b, name c, name d, float g, name e, int j); \
    name pick_##name(int count, ...); \
    struct name swap_##name(float f, struct name pair, struct name other, struct name last);
ALL(DECLARE)

#if SIDE == 0
#define DEFINE(name, lane, bytes) \
    name mix_##name(int i, name a, float f, name b, name c, name d, float g, name e, int j) { \
        return (a - b) * (lane)(i + f) + c * (lane)(g - j) + d - e; \
    } \
    name pick_##name(int count, ...) { \
        va_list list; \
        va_start(list, count); \
        name picked = va_arg(list, name); \
        while (--count) picked = va_arg(list, name) - picked; \
        va_end(list); \
        return picked; \
    } \
    struct name swap_##name(float f, struct name pair, struct name other, struct name last) { \
        return (struct name){ pair.second - other.first, pair.first * (lane)f + other.second - last.second }; \
    }
ALL(DEFINE)
#else
/* On ia32 gcc aligns such a struct on the stack, and clang does not. */
#if defined BESIDE_Gcc && defined __i386__
enum { COMPARED = 2 };
#else
enum { COMPARED = 4 };
#endif

/* On ia32 clang's `va_arg` aligns a wider vector to its size, and llc's callers align it to sixteen bytes. */
#ifdef __i386__
enum { UNNAMED_BYTES = 16 };
#else
enum { UNNAMED_BYTES = 128 };
#endif

#define CALL(name, lane, bytes) { \
        name in[5], out[4]; \
        for (int at = 0; at < sizeof in / sizeof(lane); at++) ((volatile lane *)in)[at] = at * at % 19 - 7; \
        out[0] = mix_##name(2, in[0], 1, in[1], in[2], in[3], 7, in[4], 5); \
        out[1] = bytes > UNNAMED_BYTES ? in[0] : pick_##name(3, in[0], in[1], in[2]); \
        struct name pair = swap_##name(2, (struct name){ in[0], in[1] }, (struct name){ in[2], in[3] }, \
                                       (struct name){ in[1], in[4] }); \
        out[2] = pair.first, out[3] = pair.second; \
        printf(#name); \
        for (int at = 0; at < COMPARED * bytes / sizeof(lane); at++) printf(" %d", (int)((volatile lane *)out)[at]); \
        puts(""); \
    }
int main(void) { ALL(CALL) }
#endif
