/* The compressors train on the start of a file, which is their own C source. */
#include "../common.h"
enum { N = 160 << 10 };
static char input[N], packed[2 * N], output[N];
static size_t read_input(const char *path) {
    FILE *file = fopen(path, "rb");
    CHECK(file);
    return fread(input, 1, N, file);
}
