// One of each thing that position-independent code reaches in a way of its own.
#include "library.h"
#include <string.h>

int counter = 5;
__attribute__((weak)) int replaceable_variable = 1;
__attribute__((visibility("hidden"))) int hidden[20000];
__attribute__((visibility("protected"))) int protected_variable = 3;
static short history[8];
extern int absent(void) __attribute__((weak));

__thread int shared_slot = 100;
static __thread int slots[3] = {1, 2, 3};
__attribute__((tls_model("initial-exec"))) __thread int early_slot;

__attribute__((noinline, weak)) int replaceable(void) { return 1; }
int calls_replaceable(void) { return 10 * replaceable() + replaceable_variable; }
int (*address_of_replaceable(void))(void) { return replaceable; }

__attribute__((noinline)) static int remember(int value) { return history[value & 7] += (short)value; }

int bump(int by) {
    hidden[19999] += by;
    counter += hidden[19999] + protected_variable;
    return remember(counter);
}

static const char *const names[] = {"zero", "one", "two"};
const char *name_of(unsigned index) { return names[index % 3]; }

int classify(int code, int x) {
    switch (code) {
    case 0: return x + counter;
    case 1: return x * x;
    case 2: return remember(x);
    case 3: return x ^ 21;
    case 4: return x << 3;
    case 5: return 100 / x;
    default: return -1;
    }
}

int interpret(const unsigned char *code) {
    static void *const labels[] = {&&stop, &&add, &&twice};
    int value = 0;
    goto *labels[*code++];
add:
    value += 3;
    goto *labels[*code++];
twice:
    value *= 2;
    goto *labels[*code++];
stop:
    return value;
}

double polynomial(double x) { return -(x * 0.1 + 2.5) * x; }
unsigned long long divide(unsigned long long a, unsigned long long b) { return a / b; }
size_t length_of(const char *text) { return strlen(text); }
int has_absent(void) { return absent ? absent() : -7; }

int *own_slot(void) { return &slots[2]; }

int step_slots(int by) {
    early_slot += by;
    slots[by & 1] += by;
    return (shared_slot += by) + slots[0] + slots[1] + early_slot;
}
