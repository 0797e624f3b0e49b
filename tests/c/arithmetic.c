/* Builtins at every width, integers of odd widths, complex values and the floating-point environment. */
#include "check.h"
#include <fenv.h>
#include <float.h>
#include <limits.h>
#include <math.h>

typedef unsigned long long u64;
typedef unsigned _BitInt(77) u77;
typedef _BitInt(128) i128;

static void bits(void) {
    u64 word = HIDE(u64, 0x0000123400000f00);
    CHECK(__builtin_clzll(word) == 19 && __builtin_ctzll(word) == 8 && __builtin_popcountll(word) == 9);
    CHECK(__builtin_parityll(word) == 1 && __builtin_ffsll(word) == 9 && __builtin_clrsbll(~word) == 18);
    CHECK(__builtin_bswap64(word) == 0x000f000034120000 && __builtin_bswap16(word) == 0xf);
    CHECK(__builtin_bitreverse64(word) == 0x00f000002c480000 && __builtin_bitreverse8(word >> 8) == 0xf0);
    CHECK(__builtin_rotateleft64(word, HIDE(int, 24)) == 0x3400000f00000012);
    CHECK(__builtin_rotateright16(word, HIDE(int, 10)) == 0xc003);
}

static void overflows(void) {
    signed char narrow;
    long long wide;
    unsigned mixed;
    CHECK(__builtin_add_overflow(HIDE(signed char, 100), (signed char)28, &narrow) && narrow == -128);
    CHECK(__builtin_mul_overflow(HIDE(long long, LLONG_MIN), HIDE(long long, -1), &wide) && wide == LLONG_MIN);
    CHECK(!__builtin_mul_overflow(HIDE(u64, 1ull << 62), HIDE(int, -2), &wide) && wide == LLONG_MIN);
    CHECK(__builtin_sub_overflow(HIDE(int, 1), HIDE(unsigned, 2), &mixed) && mixed == UINT_MAX);
}

static void odd_widths(void) {
    u77 large = (u77)HIDE(u64, ULLONG_MAX) * 5000;
    CHECK(large / HIDE(int, 2500) == (u77)ULLONG_MAX * 2 && large % HIDE(int, 7) == 2 && large * 2 < large);
    i128 square = (i128)HIDE(long long, -(1ll << 50)) * HIDE(long long, 1ll << 60);
    CHECK(square >> HIDE(int, 109) == -2 && square / HIDE(long long, 1ll << 55) == -(1ll << 55));
    struct __attribute__((packed)) { u64 low : 47; long long high : 61; } volatile fields = {5, -9};
    fields.high *= fields.low;
    CHECK(fields.high == -45 && fields.low == 5);
}

static OPAQUE _Complex double turn(_Complex float by, _Complex double value) { return value * by; }

static void floats(void) {
    CHECK(turn(__builtin_complex(0.f, HIDE(float, 1)), __builtin_complex(HIDE(double, 3), 4.)) == __builtin_complex(-4., 3.));
    long double third = HIDE(long double, 1) / 3;
    CHECK(fabsl(third * 3 - 1) < 1e-15 && (long long)(third * 3e10L + .5L) == 10000000000 && floorl(-third) == -1);
    CHECK((sizeof third > sizeof(double)) == (third != (double)third));
    CHECK(fpclassify(HIDE(float, 1e-40f)) == FP_SUBNORMAL && isinf(HIDE(long double, INFINITY)) && signbit(-third));
    CHECK(fmax(HIDE(double, NAN), 2) == 2 && copysignf(3, HIDE(float, -0.f)) == -3 && lround(HIDE(double, -2.5)) == -3);
    CHECK(__builtin_powi(HIDE(double, 2), HIDE(int, -3)) == .125 && __builtin_canonicalize(HIDE(double, 1.5)) == 1.5);
}

/* Of the machines on which the environment is tested, clang heeds the pragma only for this one. */
#ifdef __i386__
static OPAQUE void strict(float one, float three) {
#pragma STDC FENV_ACCESS ON
    fesetround(FE_UPWARD);
    float above = one / three;
    fesetround(FE_DOWNWARD);
    float below = one / three;
    fesetround(FE_TONEAREST);
    CHECK(above > below && (int)(above * 30.5) == 10);
    feclearexcept(FE_ALL_EXCEPT);
    (void)(one / (three - three));
    CHECK(fetestexcept(FE_DIVBYZERO));
}
#else
#define strict(one, three)
#endif

static void environment(void) {
    /* qemu 7.2 traps on the `mffsl` in glibc's functions, which hardware takes for `mffs`. */
#ifndef __powerpc__
    const int modes[] = {FE_TOWARDZERO, FE_TONEAREST, FE_UPWARD, FE_DOWNWARD};
    for (int i = 0; i < 4; i++)
        CHECK(fesetround(modes[i]) == 0 && FLT_ROUNDS == i);
    fesetround(FE_TONEAREST);
    strict(HIDE(float, 1), HIDE(float, 3));
#endif
}

int main(void) {
    bits();
    overflows();
    odd_widths();
    floats();
    environment();
    puts("done");
}
