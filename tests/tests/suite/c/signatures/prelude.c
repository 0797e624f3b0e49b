/* The start of every generated file. SELF and OTHER put each side's prefix on a name. */
#include <stdarg.h>

extern int wrong;
void scribble(void *object, unsigned size);
#define EXPECT(found, expected) wrong |= (found) != (expected)
#define TEST(n) {OTHER(caller##n), SELF(caller##n)},
extern void (*const tests[][2])(void);

#ifdef MAIN
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int wrong;

/* A callee may overwrite an argument, and the caller's object must not change. */
void scribble(void *object, unsigned size) { memset(object, 0x5a, size); }

/* Each call has a process of its own, since a disagreement may crash it. */
static const char *outcome(void (*caller)(void)) {
    int status;
    if (fork() == 0) {
        caller();
        caller();
        _exit(wrong);
    }
    return wait(&status) > 0 && status == 0 ? "ok" : "wrong";
}

int main(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_CPU, &(struct rlimit){5, 5});
    for (int i = 0; tests[i][0]; i++)
        printf("%s %s\n", outcome(tests[i][0]), outcome(tests[i][1]));
}
#endif
