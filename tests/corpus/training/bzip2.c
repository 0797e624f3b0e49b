/* Compress and decompress a file in 100 kB blocks. */
#include "input.h"
#include <bzlib.h>
int main(int argc, char **argv) {
    CHECK(argc == 2);
    unsigned length = read_input(argv[1]), size = sizeof packed, n = N;
    CHECK(BZ2_bzBuffToBuffCompress(packed, &size, input, length, 1, 0, 0) == BZ_OK);
    CHECK(BZ2_bzBuffToBuffDecompress(output, &n, packed, size, 0, 0) == BZ_OK);
    CHECK(n == length && !memcmp(input, output, n));
    return 0;
}
