// Small loops of the kinds that real programs spend their time in. `kernels.ll` is this file as IR for any target:
//
//   clang-19 --target=mipsel-linux-gnu -O2 -fno-pic -fno-builtin -fno-vectorize -fno-slp-vectorize -fno-unroll-loops
//     -S -emit-llvm kernels.c -o - | grep -v '^target \|^!\|^;\|^attributes \|^source' | sed 's/, !.*\| #[0-9]*//g'

#define KERNEL __attribute__((noinline))
enum { COUNT = 512, BUCKETS = 64, SIDE = 12 };

struct node {
    struct node *next;
    unsigned key, count;
};

static unsigned words[COUNT];
static unsigned char bytes[COUNT];
static struct node nodes[COUNT], *buckets[BUCKETS];
static float left[SIDE][SIDE], right[SIDE][SIDE];

KERNEL void fill(unsigned long long state) {
    for (int i = 0; i < COUNT; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        words[i] = state >> 33;
        bytes[i] = state >> 58;
    }
}

KERNEL unsigned crc(const unsigned char *data, int length) {
    unsigned sum = ~0u;
    while (length--) {
        sum ^= *data++;
        for (int bit = 0; bit < 8; bit++) sum = sum >> 1 ^ (sum & 1 ? 0xedb88320 : 0);
    }
    return ~sum;
}

KERNEL void sort(unsigned *items, int count) {
    while (count > 1) {
        unsigned pivot = items[count / 2];
        int low = 0, high = count - 1;
        while (low <= high) {
            while (items[low] < pivot) low++;
            while (items[high] > pivot) high--;
            if (low > high) break;
            unsigned item = items[low];
            items[low++] = items[high];
            items[high--] = item;
        }
        sort(items, high + 1);
        items += low;
        count -= low;
    }
}

KERNEL unsigned tally(void) {
    unsigned used = 0;
    for (int i = 0; i < COUNT; i++) {
        unsigned key = words[i] % 1000;
        struct node **bucket = &buckets[key % BUCKETS], *node = *bucket;
        while (node && node->key != key) node = node->next;
        if (!node) {
            node = &nodes[used++];
            node->next = *bucket;
            node->key = key;
            *bucket = node;
        }
        node->count++;
    }
    return used;
}

KERNEL int interpret(const unsigned char *code, int length) {
    int a = 1, b = 2, c = 3, d = 5, e = 7, f = 11;
    for (int at = 0; at < length; at++) {
        switch (code[at] % 9) {
        case 0: a ^= b & 0xfff; break;
        case 1: b = (b + c) & 0xffff; break;
        case 2: c = c < d ? d - c : c - d; break;
        case 3: d = (signed char)(d + e); break;
        case 4: e = (e + 100 * at) / 7; break;
        case 5: f = crc(code + at, 1) >> 20; break;
        case 6: at += a & 1; break;
        default: a = (a + f) & 0xfffff;
        }
    }
    return a + b + c + d + e + f;
}

KERNEL int multiply(void) {
    float total = 0;
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++) left[i][j] = bytes[i * SIDE + j] & 7, right[j][i] = i - j;
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            for (int k = 0; k < SIDE; k++) total += left[i][k] * right[k][j];
    return total;
}

int printf(const char *, ...);

int main(void) {
    fill(1);
    unsigned sum = crc(bytes, COUNT), keys = tally();
    sort(words, COUNT);
    printf("%u %u %u %d %d\n", sum, keys, words[COUNT / 2], interpret(bytes, COUNT), multiply());
    return 0;
}
