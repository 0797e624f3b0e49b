/* Functions whose arguments, results and calls cover each C ABI, the relocations and the host's library. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
typedef long long wide;
/* No padding reaches a call, since each compiler fills it in its own way. On ARM that includes the rest of a word. */
#ifdef __arm__
struct bytes { char a[4]; };
#else
struct bytes { char a[3]; };
#endif
struct mixed { int a, c; double b; };
struct floats { float a, b, c; };
struct doubles { double a, b; };
struct large { int a[19]; char b; };

wide scalars(signed char, wide, float, unsigned short, double, float, _Bool, wide, int, double, int, wide, char);
float floats(float, double, float, double, double, double, double, double, double, float, double, float);
struct mixed structs(int, struct bytes, struct mixed, float, struct large, struct floats);
struct doubles blocks(float, struct doubles, struct floats, struct doubles, struct doubles, float);
double variadic(int, ...);
long double extended(int, long double, long double);

wide pass_scalars(signed char a, wide b, float c, unsigned short d, double e, float f, _Bool g, wide h, int i,
                  double j, int k, wide l, char m) {
    return scalars(m, l, f, a, j, c, !g, b, k, e, i, h, d) + b;
}
float pass_floats(float a, double b, float c, double d, double e, double f, double g, double h, double i, float j,
                  double k, float l) {
    return floats(l, k, j, i, h, g, f, e, d, c, b, a) + a;
}
int pass_structs(int a, struct bytes b, float d, struct large e, struct floats f) {
    struct mixed c = {a, e.b, d}, result = structs(e.a[18], b, c, f.c, e, f);
    return result.a ^ result.c ^ e.a[0];
}
struct doubles pass_blocks(float a, struct doubles b, struct floats c, struct doubles d, struct doubles e, float f) {
    return blocks(f, e, c, b, d, a);
}
double pass_variadic(int a, wide b, float c) { return variadic(a, b, c, a, 1.5, b, a, a, a, a, b, 2.5) + variadic(1); }
long double pass_extended(int a, short b) { return extended(a, a * 0.25L, b) / 4 + (long double)((wide)a * b); }
wide divide(wide a, int b, unsigned c) { return a / (b | 2 | 1LL << 40) + (unsigned long long)a % (c | 1) + c % (b | 1u); }
double convert(wide a, int b) { return floor((double)a / 3) + fmod(b, 7) + (wide)(b * 1e5) + (float)(unsigned long long)a; }

static APART double sum(int count, ...) {
    va_list list, copy;
    double total = 0;
    va_start(list, count);
    va_copy(copy, list);
    while (count--) {
        total += va_arg(list, int);
        total += va_arg(list, double);
        total += va_arg(list, wide);
    }
    total += va_arg(copy, int);
    va_end(copy);
    va_end(list);
    return total;
}
double define_variadic(int a, short b) { return sum(4, a, 0.5, 1LL << 33, b, 1.5, 2LL, 3, 2.5, (wide)a, 4, 3.5, -1LL); }

int counter = 5, zeroed[100], *pointer = &zeroed[7];
__thread int per_thread = 3;
static int hidden[9000];
static APART int twice(int a) { return 2 * a; }
int (*volatile indirect)(int) = twice;
__attribute__((constructor)) static void start(void) { counter += zeroed[1] + indirect(3); }

int touch_data(unsigned a) {
    hidden[a % 9000] = *pointer = counter++ + indirect(a & 255);
    per_thread += a & 7;
    return hidden[8999] + per_thread;
}
int jump(unsigned a) {
    static void *const targets[] = {&&even, &&odd};
    switch (a % 7) {
    case 0: counter = 1; break;
    case 1: zeroed[2] = 4; break;
    case 2: zeroed[a % 100] = 9; break;
    case 4: return indirect(6);
    case 5: puts("five");
    }
    goto *targets[a >> 3 & 1];
even:
    return indirect(1);
odd:
    return counter;
}
int variable_frame(unsigned char size) {
    int total = 0;
    for (int round = 1; round < 4; round++) {
        volatile char bytes[size + round];
        _Alignas(64) volatile int aligned = round;
        bytes[size] = round;
        total += indirect(bytes[size] + aligned);
    }
    return total;
}

static jmp_buf buffer;
static APART void unwind(int depth) {
    if (depth == 0) longjmp(buffer, 9);
    indirect(depth);
    unwind(depth - 1);
    counter = 0;
}
int jump_back(int a) {
    if (setjmp(buffer) == 9) return a;
    unwind(3);
    return 0;
}
int library(int a, wide b) {
    char *text = malloc(64);
    snprintf(text, 64, "%d %.2f %lld", a, a / 4.0, b);
    text = realloc(text, 128);
    memmove(text + 1, text, strlen(text) + 1);
    printf("%s|%g\n", strchr(text, ' '), 0.5);
    free(text);
    if (a & 1) exit(a & 15);
    if (a & 2) __builtin_trap();
    return 0;
}
