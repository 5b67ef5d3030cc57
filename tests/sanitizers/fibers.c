/* Tells ASan when the proxy moves to another stack, through the linker's --wrap. Untold, ASan takes
 * a fiber's stack for stray memory, and cannot trace calls on it. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sanitizer/common_interface_defs.h>
#include <stdbool.h>
#include <ucontext.h>

void __real_makecontext(ucontext_t *context, void (*function)(void), int count, ...);

static void (*fiber_main)(void); /* the same for every fiber */
static const void *scheduler_stack;
static size_t scheduler_stack_size;

static void run_fiber(void)
{
    __sanitizer_finish_switch_fiber(NULL, &scheduler_stack, &scheduler_stack_size);
    fiber_main();
    __sanitizer_start_switch_fiber(NULL, scheduler_stack, scheduler_stack_size);
}

void __wrap_makecontext(ucontext_t *context, void (*function)(void), int count, ...)
{
    fiber_main = function;
    __real_makecontext(context, run_fiber, count);
}

/* It goes round ASan's own swapcontext, which would switch off the checks of the fiber's stack. */
int __wrap_swapcontext(ucontext_t *from, const ucontext_t *to)
{
    static int (*libc_swapcontext)(ucontext_t *, const ucontext_t *);
    const bool is_to_fiber = to->uc_stack.ss_size != 0;
    void *saved_state;

    if (libc_swapcontext == NULL)
        libc_swapcontext = dlsym(dlopen(LIBC_SO, RTLD_NOW), "swapcontext");
    __sanitizer_start_switch_fiber(&saved_state, is_to_fiber ? to->uc_stack.ss_sp : scheduler_stack,
                                   is_to_fiber ? to->uc_stack.ss_size : scheduler_stack_size);

    const int result = libc_swapcontext(from, to);

    __sanitizer_finish_switch_fiber(saved_state, NULL, NULL);
    return result;
}
