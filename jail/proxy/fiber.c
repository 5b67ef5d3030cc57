#include "jail/proxy/fiber.h"

#include "lib/base/clock.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    GUARD_SIZE = 64 * 1024, /* a whole page on every architecture */
    STACK_SIZE = 192 * 1024,
    STEPS_PER_TURN = 32,
};

struct fiber {
    ucontext_t context;
    char *mapping;
    fiber_function *function;
    void *argument;
    struct pollfd awaited;
    int64_t deadline;
    struct fiber *joiner;
    bool is_detached;
    bool is_cancelled;
    bool has_ended;
};

static struct {
    ucontext_t context;
    struct fiber *fibers[FIBER_MAX];
    size_t count;
    struct fiber *current;
    unsigned steps;
} scheduler;

int64_t fiber_deadline(int64_t milliseconds)
{
    return clock_now_ms() + milliseconds;
}

static void fiber_main(void)
{
    struct fiber *fiber = scheduler.current;
    fiber->function(fiber->argument);
    fiber->has_ended = true;
}

static char *map_stack(void)
{
    char *mapping = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    if (mprotect(mapping + GUARD_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE) == 0)
        return mapping;
    munmap(mapping, GUARD_SIZE + STACK_SIZE);
    return NULL;
}

static void prepare_context(ucontext_t *context, char *mapping)
{
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = mapping + GUARD_SIZE, .ss_size = STACK_SIZE};
    context->uc_link = &scheduler.context;
    makecontext(context, fiber_main, 0);
}

struct fiber *fiber_start(fiber_function *function, void *argument)
{
    struct fiber *fiber = scheduler.count < FIBER_MAX ? malloc(sizeof *fiber) : NULL;
    if (!fiber)
        return NULL;
    *fiber = (struct fiber){
        .mapping = map_stack(), .function = function, .argument = argument, .awaited.fd = -1};
    if (!fiber->mapping) {
        free(fiber);
        return NULL;
    }
    prepare_context(&fiber->context, fiber->mapping);
    scheduler.fibers[scheduler.count++] = fiber;
    return fiber;
}

struct fiber *fiber_detach(fiber_function *function, void *argument)
{
    struct fiber *fiber = fiber_start(function, argument);
    if (fiber)
        fiber->is_detached = true;
    return fiber;
}

void fiber_cancel(struct fiber *fiber)
{
    fiber->is_cancelled = true;
    fiber->deadline = 0;
}

bool fiber_is_cancelled(void)
{
    return scheduler.current->is_cancelled;
}

static void suspend(int descriptor, short events, int64_t deadline)
{
    struct fiber *fiber = scheduler.current;
    fiber->awaited = (struct pollfd){.fd = descriptor, .events = events};
    fiber->deadline = deadline;
    swapcontext(&fiber->context, &scheduler.context);
}

void fiber_join(struct fiber *fiber)
{
    fiber->joiner = scheduler.current;
    while (!fiber->has_ended) {
        if (fiber_is_cancelled())
            fiber_cancel(fiber);
        suspend(-1, 0, NO_DEADLINE);
    }
    free(fiber);
}

bool fiber_wait(int descriptor, short events, int64_t deadline)
{
    const struct fiber *fiber = scheduler.current;
    if (!fiber->is_cancelled)
        suspend(descriptor, events, deadline);
    if (!fiber->is_cancelled && fiber->awaited.revents)
        return true;
    errno = fiber->is_cancelled ? ECANCELED : ETIMEDOUT;
    return false;
}

bool fiber_yield(void)
{
    if (++scheduler.steps >= STEPS_PER_TURN)
        suspend(-1, 0, 0);
    if (scheduler.current->is_cancelled)
        errno = ECANCELED;
    return !scheduler.current->is_cancelled;
}

static int timeout_until(int64_t deadline)
{
    const int64_t remaining = deadline - clock_now_ms();
    if (remaining > INT_MAX)
        return -1;
    return remaining < 0 ? 0 : (int)remaining;
}

static bool poll_fibers(void)
{
    static struct pollfd awaited[FIBER_MAX];
    int64_t earliest = NO_DEADLINE;
    for (size_t i = 0; i < scheduler.count; i++) {
        awaited[i] = scheduler.fibers[i]->awaited;
        if (scheduler.fibers[i]->deadline < earliest)
            earliest = scheduler.fibers[i]->deadline;
    }
    if (poll(awaited, scheduler.count, timeout_until(earliest)) < 0)
        return errno == EINTR;
    for (size_t i = 0; i < scheduler.count; i++)
        scheduler.fibers[i]->awaited.revents = awaited[i].revents;
    return true;
}

static void retire(struct fiber *fiber)
{
    munmap(fiber->mapping, GUARD_SIZE + STACK_SIZE);
    if (fiber->joiner)
        fiber->joiner->deadline = 0;
    if (fiber->is_detached)
        free(fiber);
}

static void run_ready_fibers(void)
{
    const int64_t now = clock_now_ms();
    for (size_t i = 0; i < scheduler.count;) {
        struct fiber *fiber = scheduler.fibers[i];
        if (fiber->awaited.revents || fiber->deadline <= now) {
            scheduler.current = fiber;
            scheduler.steps = 0;
            swapcontext(&scheduler.context, &fiber->context);
        }
        if (fiber->has_ended) {
            scheduler.fibers[i] = scheduler.fibers[--scheduler.count];
            retire(fiber);
        } else {
            i++;
        }
    }
}

bool fiber_run(void)
{
    while (scheduler.count > 0) {
        if (!poll_fibers())
            return false;
        run_ready_fibers();
    }
    return true;
}
