int dynamic(int n);

static inline __attribute__((always_inline)) int inlined(int n) {
    return dynamic(n + 1) * 3; /* in inlined */
}
