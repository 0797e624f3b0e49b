#include <stdio.h>

enum { LIMIT = 1000 };

static char is_composite[LIMIT];

int main(void) {
    int count = 0, last = 0;
    for (int n = 2; n < LIMIT; n++) {
        if (is_composite[n])
            continue;
        count++;
        last = n;
        for (int multiple = n * n; multiple < LIMIT; multiple += n)
            is_composite[multiple] = 1;
    }
    printf("%d primes below %d, the last is %d\n", count, LIMIT, last);
    return 0;
}
