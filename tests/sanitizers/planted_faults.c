/* Linked into each sanitized program of the tests. On a signal it commits a fault, so that
 * test_sanitizers.py can show that a report from the real process fails a run. */
#include <limits.h>
#include <signal.h>
#include <stdlib.h>

static volatile char *volatile one_byte;
static volatile int largest = INT_MAX;

static void overflow_heap(int signal_number)
{
    one_byte[1] = (char)signal_number;
}

static void overflow_integer(int signal_number)
{
    largest += signal_number;
}

__attribute__((constructor)) static void plant_faults(void)
{
    one_byte = malloc(1);
    signal(SIGRTMAX, overflow_heap);
    signal(SIGRTMAX - 1, overflow_integer);
}
