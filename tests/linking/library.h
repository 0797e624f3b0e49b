#include <stddef.h>

extern int counter;
extern __thread int shared_slot;

int replaceable(void);
int calls_replaceable(void);
int (*address_of_replaceable(void))(void);
int bump(int by);
const char *name_of(unsigned index);
int classify(int code, int x);
int interpret(const unsigned char *code);
double polynomial(double x);
unsigned long long divide(unsigned long long a, unsigned long long b);
size_t length_of(const char *text);
int has_absent(void);
int *own_slot(void);
int step_slots(int by);
