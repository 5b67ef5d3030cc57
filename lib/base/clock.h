/* The time for deadlines and durations. Setting the date does not move it. */
#pragma once

#include <stdint.h>

int64_t clock_now_ns(void);
int64_t clock_now_ms(void);

/* The time since the machine started, sleep included, as /proc gives a process's start. */
int64_t clock_since_boot_ms(void);
