/* Each program here prints the checks that fail, and then "done". */
#include <stdio.h>

#define CHECK(condition) ((condition) ? (void)0 : (void)printf("line %d: %s\n", __LINE__, #condition))
/* A value that the optimiser cannot know. */
#define HIDE(type, value) (*(volatile type *)&(volatile type){value})
#define OPAQUE __attribute__((noinline))
