/* Arithmetic, comparisons, conversions and the passing of `long double`, on operands at the edges of its precision. */
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

typedef long double real;
struct boxed { real value; int tag; };

void arithmetic(real a, real b, real out[8]);
unsigned relations(real a, real b);
void to_others(real a, float *single, double *dual, int64_t integers[4]);
void from_others(int64_t a, real out[6]);
real after_seven(double a, double b, double c, double d, double e, double f, double g, real h, double i, real j);
real sum(int count, ...);
struct boxed rebox(struct boxed box);
_Complex long double turn(_Complex long double z);

#if SIDE == 0
void arithmetic(real a, real b, real out[8]) {
    real results[8] = { a + b, a - b, a * b, a / b, -a, fabsl(a), copysignl(a, b), a < b ? a : b };
    for (int index = 0; index < 8; index++) out[index] = results[index];
}

unsigned relations(real a, real b) {
    return (a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | (a >= b) << 4 | (a > b) << 5
           | !!isunordered(a, b) << 6 | !!signbit(a) << 7 | !!isnan(a) << 8 | !!isinf(a) << 9;
}

void to_others(real a, float *single, double *dual, int64_t integers[4]) {
    *single = a, *dual = a;
    integers[0] = fabsl(a) < 0x1p31L ? (int32_t)a : 0;
    integers[1] = a > -1 && a < 0x1p32L ? (uint32_t)a : 0;
    integers[2] = fabsl(a) < 0x1p63L ? (int64_t)a : 0;
    integers[3] = a >= 0 && a < 0x1p64L ? (uint64_t)a : 0;
}

void from_others(int64_t a, real out[6]) {
    out[0] = a, out[1] = (uint64_t)a, out[2] = (int32_t)a, out[3] = (uint32_t)a;
    out[4] = (int8_t)a, out[5] = (float)(int16_t)a;
}

real after_seven(double a, double b, double c, double d, double e, double f, double g, real h, double i, real j) {
    return (a + b + c + d + e + f + g) * h + i * j;
}

real sum(int count, ...) {
    va_list list;
    va_start(list, count);
    real total = 0;
    while (count--) {
        total += va_arg(list, real);
        total *= va_arg(list, int);
    }
    va_end(list);
    return total;
}

struct boxed rebox(struct boxed box) { return (struct boxed){ box.value * box.tag, -box.tag }; }

_Complex long double turn(_Complex long double z) { return __builtin_complex(-__imag__ z, __real__ z); }
#else
static const real operands[] = {
    0, -0.0L, 1, -2.5L, 1 + 0x1p-60L, 1 - 0x1p-60L, -3 + 0x1p-58L, 0x1p31L - 0x1p-30L, 0x1p32L - 0x1p-30L,
    0x1p63L - 1, 0x1p63L + 1, 0x1p64L - 1, -0x1p62L - 1, 1e300L, INFINITY, NAN,
};
static const int64_t integers[] = { 0, -1, 0x80, INT32_MIN, UINT32_MAX, (1ll << 53) + 1, INT64_MAX, INT64_MIN + 1 };
#define COUNT(array) (int)(sizeof array / sizeof *array)

static void show(const real *values, int count) {
    /* The sign of a NaN is open. */
    for (int index = 0; index < count; index++) printf("%La ", isnan(values[index]) ? NAN : values[index]);
    puts("");
}

int main(void) {
    real out[8];
    for (int first = 0; first < COUNT(operands); first++) {
        for (int second = 0; second < COUNT(operands); second++) {
            arithmetic(operands[first], operands[second], out);
            printf("%x ", relations(operands[first], operands[second]));
            show(out, 8);
        }
        float single;
        double dual;
        int64_t whole[4];
        to_others(operands[first], &single, &dual, whole);
        printf("%a %a %llx %llx %llx %llx\n", single, dual, whole[0], whole[1], whole[2], whole[3]);
    }
    for (int index = 0; index < COUNT(integers); index++) {
        from_others(integers[index], out);
        show(out, 6);
    }
    out[0] = after_seven(1, 2, 3, 4, 5, 6, 7, operands[4], 8, operands[6]);
    out[1] = rebox((struct boxed){ operands[5], 4 }).value;
#if defined __powerpc__ && defined BESIDE_Gcc
    /* There clang differs from gcc, in its `va_arg` of a `long double` and in how it passes a complex number. */
    show(out, 2);
    return 0;
#endif
    out[2] = sum(6, operands[4], 2, 0.5L, 3, operands[5], 1, 7.0L, -1, operands[6], 2, operands[3], 4);
    _Complex long double z = turn(__builtin_complex(operands[4], operands[6]));
    out[3] = __real__ z, out[4] = __imag__ z;
    show(out, 5);
}
#endif
