/* Deflate and inflate a file at other levels than are measured. */
#include "input.h"
#include <zlib.h>
int main(int argc, char **argv) {
    CHECK(argc == 2);
    size_t length = read_input(argv[1]);
    for (int level = 2; level <= 8; level += 3) {
        uLongf size = sizeof packed, n = N;
        CHECK(compress2((Bytef *)packed, &size, (Bytef *)input, length, level) == Z_OK);
        CHECK(uncompress((Bytef *)output, &n, (Bytef *)packed, size) == Z_OK);
        CHECK(crc32(0, (Bytef *)input, length) == crc32(0, (Bytef *)output, n));
    }
    return 0;
}
