/* Round-trip a file through LZ4 frames at other levels than are measured. */
#include "input.h"
#include <lz4frame.h>
int main(int argc, char **argv) {
    CHECK(argc == 2);
    size_t length = read_input(argv[1]);
    LZ4F_dctx *context;
    CHECK(!LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)));
    for (int level = 1; level <= 7; level += 3) {
        LZ4F_preferences_t prefs = {.compressionLevel = level};
        size_t n = N, size = LZ4F_compressFrame(packed, sizeof packed, input, length, &prefs);
        CHECK(!LZ4F_isError(size));
        CHECK(LZ4F_decompress(context, output, &n, packed, &size, NULL) == 0);
        CHECK(n == length && !memcmp(input, output, n));
    }
    return 0;
}
