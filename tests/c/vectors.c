/* Vectors that the source spells out, and those that the vectoriser makes. */
#include "check.h"

typedef int ints __attribute__((vector_size(16)));
typedef float floats __attribute__((vector_size(16)));
typedef unsigned char bytes __attribute__((vector_size(8)));
typedef short triple __attribute__((ext_vector_type(3)));

OPAQUE floats blend(bytes scale, ints whole, floats fraction) {
    return __builtin_convertvector(whole, floats) * (float)scale[7] + fraction;
}

#ifdef __i386__
/* With these features, the vectoriser masks loads and stores. */
__attribute__((target("avx512f,avx512vl")))
#endif
OPAQUE int sift(int *restrict to, const int *from, const int *index, int count) {
    int sum = 0;
    for (int i = 0; i < count; i++)
        if (index[i] >= 0)
            sum += to[i] = from[index[i]];
    return sum;
}

int main(void) {
    ints a = {HIDE(int, 1), -2, 3, -4}, b = __builtin_shufflevector(a, a * a, 7, 0, 5, 2);
    CHECK(b[0] == 16 && b[HIDE(int, 2)] == 4 && (a < b)[1] == -1 && (b / a)[3] == 0 && (a >> 1)[3] == -2);
    CHECK(__builtin_reduce_max(b) == 16 && __builtin_reduce_min(__builtin_elementwise_abs(a)) == 1);
    bytes small = (bytes){1, 2, 3, 4, 5, 6, 7, 200} + HIDE(unsigned char, 58);
    floats mixed = blend(small, a, (floats){.5, .25, 0, 1});
    CHECK(mixed[0] == 2.5 && mixed[1] == -3.75 && mixed[3] == -7);
    triple point = {1, HIDE(short, 2), 3};
    point.zx = point.xy * 10;
    CHECK(point.x == 20 && point.y == 2 && point.z == 10);

    static int to[100], from[100], index[100];
    for (int i = 0; i < 100; i++)
        to[i] = -1, from[i] = i * i, index[i] = i % 3 ? -(1 << 28) : 99 - i;
    CHECK(sift(to, from, index, HIDE(int, 100)) == 112761 && to[3] == 96 * 96 && to[4] == -1);
    puts("done");
}
