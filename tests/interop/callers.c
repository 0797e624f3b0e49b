/* The frame and return addresses of callers, through frames of both sides. */
#include <stdio.h>

struct seen { void *frame, *return_address; };
void look_up(struct seen *first, struct seen *second);
void outer(struct seen *own, void (*inner)(void));

#define SEEN(depth) (struct seen){ __builtin_frame_address(depth), __builtin_return_address(depth) }

#if SIDE == 0
void look_up(struct seen *first, struct seen *second) { *first = SEEN(1), *second = SEEN(2); }

void outer(struct seen *own, void (*inner)(void)) {
    inner();
    *own = SEEN(0);
}
#else
static struct seen own[2], found[2];

static void inner(void) {
    look_up(&found[0], &found[1]);
    own[0] = SEEN(0);
}

int main(void) {
    outer(&own[1], inner);
    for (int at = 0; at < 2; at++) {
        printf("%d %d\n", own[at].frame == found[at].frame, own[at].return_address == found[at].return_address);
    }
}
#endif
