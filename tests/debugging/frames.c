/* One chain of calls through frames of many shapes. The tests find each call's line by the comment on it. */
#include "inlined.h"
#include <execinfo.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#define FRAME __attribute__((noinline))

volatile int sink;
volatile double factor = 1.5;

FRAME int leaf(int n) {
    sink = n; /* in leaf */
    return n + 1;
}

FRAME int report(int n) {
    void *addresses[32];
    for (int i = 0, count = backtrace(addresses, 32); i < count; i++)
        printf("%p\n", (void *)((char *)addresses[i] - 1));
    return leaf(n) + 1; /* in report */
}

FRAME int compare(const void *a, const void *b) {
    int difference = *(const int *)a - *(const int *)b;
    sink = report(difference); /* in compare */
    return difference;
}

FRAME int large(int n) {
    int numbers[30000];
    numbers[0] = n;
    numbers[1] = sink;
    qsort(numbers, 2, sizeof n, compare); /* in large */
    return numbers[0];
}

struct five {
    int words[5];
};

FRAME struct five variadic(int count, ...) {
    struct five result = {{0}};
    va_list list;
    va_start(list, count);
    while (count--)
        result.words[1] += va_arg(list, int);
    va_end(list);
    result.words[0] = large(result.words[1]); /* in variadic */
    return result;
}

FRAME int floats(int n) {
    double a = factor * n, b = factor + n;
    struct five result = variadic(6, n, 2, 3, 4, 5, 6); /* in floats */
    return a * result.words[0] + b;
}

FRAME int dynamic(int n) {
    volatile int buffer[n];
    buffer[0] = n;
    int result = floats(n); /* in dynamic */
    return result + buffer[0];
}

FRAME int wrapped(int n) {
    if (n == 0)
        return 0;
    int result = inlined(n); /* in wrapped */
    return result ^ n;
}

int main(int argc, char **argv) {
    (void)argv;
    sink = wrapped(argc); /* in main */
    return 0;
}
