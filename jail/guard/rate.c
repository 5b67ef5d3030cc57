#include "jail/guard/rate.h"

#include "lib/base/clock.h"
#include "lib/base/file_lock.h"
#include "lib/policy/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    RATE_FORMAT = 1,
    LOCK_TIMEOUT_MS = 2000, /* another of the user's guards holds it for microseconds */
    SLOTS_PER_READ = 512,
    SLOTS_IN_ADVANCE = 8192,
};

/* The file under its lock, at one time. Slot 0 holds the format. */
struct window {
    int file;
    size_t slot_count;
    int64_t now_ms;
    int64_t period_ms;
};

static bool read_slots(int file, size_t first, int64_t *values, size_t count)
{
    errno = EIO; /* a short read sets none */
    return pread(file, values, count * sizeof *values, (off_t)(first * sizeof *values)) ==
           (ssize_t)(count * sizeof *values);
}

static bool write_slot(int file, size_t slot, int64_t value)
{
    errno = ENOSPC;
    return pwrite(file, &value, sizeof value, (off_t)(slot * sizeof value)) == sizeof value;
}

/* How much longer a call counts, or 0. If the clock has been set back by more than a period, the
 * call would otherwise count until the clock caught up with it. */
static int64_t time_left_ms(const struct window *window, int64_t call_ms)
{
    bool counts = call_ms > window->now_ms - window->period_ms &&
                  call_ms <= window->now_ms + window->period_ms;

    return counts ? call_ms + window->period_ms - window->now_ms : 0;
}

struct tally {
    size_t calls;     /* that still count */
    size_t free_slot; /* the first whose call does not, or 0 */
    int64_t shortest_left_ms;
};

static bool tally_calls(const struct window *window, struct tally *tally)
{
    int64_t times[SLOTS_PER_READ];

    *tally = (struct tally){.shortest_left_ms = INT64_MAX};
    for (size_t first = 1; first < window->slot_count; first += SLOTS_PER_READ) {
        size_t rest = window->slot_count - first;
        size_t count = rest < SLOTS_PER_READ ? rest : SLOTS_PER_READ;

        if (!read_slots(window->file, first, times, count))
            return false;
        for (size_t i = 0; i < count; i++) {
            int64_t left_ms = time_left_ms(window, times[i]);

            if (left_ms == 0 && tally->free_slot == 0)
                tally->free_slot = first + i;
            if (left_ms > 0 && left_ms < tally->shortest_left_ms)
                tally->shortest_left_ms = left_ms;
            tally->calls += left_ms > 0;
        }
    }
    return true;
}

/* Leaves 0 in `slot` if the rate is used up. The whole file is read only when a first guess fails,
 * or when it holds more calls than the rule now allows. */
static bool choose_slot(struct rate_counter *counter, const struct window *window, size_t rate,
                        size_t *slot, int64_t *wait_ms)
{
    size_t stored = window->slot_count - 1;
    int64_t guessed_ms;
    struct tally tally;

    *slot = counter->next_slot >= 1 && counter->next_slot <= stored ? counter->next_slot : 1;
    if (stored > 0 && stored <= rate) {
        if (!read_slots(window->file, *slot, &guessed_ms, 1))
            return false;
        if (time_left_ms(window, guessed_ms) == 0)
            return true;
    }
    if (stored < rate) {
        *slot = window->slot_count;
        return true;
    }
    if (!tally_calls(window, &tally))
        return false;
    *slot = tally.calls < rate ? tally.free_slot : 0;
    *wait_ms = tally.calls < rate ? 0 : tally.shortest_left_ms;
    return true;
}

static bool open_window(int file, int64_t period_ms, struct window *window, int64_t *format)
{
    struct timespec now;
    struct stat status;

    if (fstat(file, &status) != 0 || clock_gettime(CLOCK_REALTIME, &now) != 0)
        return false;
    *window = (struct window){file, (size_t)status.st_size / sizeof(int64_t),
                              now.tv_sec * 1000 + now.tv_nsec / 1000000, period_ms};
    if (window->slot_count > 0 && !read_slots(file, 0, format, 1))
        return false;
    /* A power cut can leave a new file with zeros in it. */
    if (window->slot_count > 0 && *format != 0)
        return true;
    window->slot_count += window->slot_count == 0;
    *format = RATE_FORMAT;
    return write_slot(file, 0, *format);
}

static bool count_under_lock(struct rate_counter *counter, const struct tool_rules *rules,
                             int64_t *wait_ms, struct problem *problem)
{
    struct window window;
    int64_t format = 0;
    size_t slot = 0;

    /* At a jail's first call. A disk that fills later then stops no count. */
    if (counter->next_slot == 0)
        fallocate(counter->file, FALLOC_FL_KEEP_SIZE, 0,
                  (off_t)(MIN(rules->rate + 1, SLOTS_IN_ADVANCE) * sizeof(int64_t)));

    bool is_open = open_window(counter->file, rules->rate_period_ms, &window, &format);

    if (is_open && format != RATE_FORMAT)
        return problem_set(problem,
                           "the counts for 'rate' are in an unknown format; the "
                           "administrator must delete this user's .rate file below " USERS_DIR);
    if (!is_open || !choose_slot(counter, &window, rules->rate, &slot, wait_ms) ||
        (slot != 0 && !write_slot(counter->file, slot, window.now_ms)))
        return problem_set(problem, "the call cannot be counted for 'rate' (%m); the administrator "
                                    "must check the disk of " USERS_DIR);
    counter->next_slot = slot + 1;
    counter->refuses_until_ms = clock_now_ms() + *wait_ms;
    return true;
}

bool rate_count_call(struct rate_counter *counter, const struct tool_rules *rules, int64_t *wait_ms,
                     struct problem *problem)
{
    *wait_ms = counter->refuses_until_ms - clock_now_ms();
    if (*wait_ms > 0)
        return true;
    *wait_ms = 0;
    if (!file_lock_within(counter->file, LOCK_TIMEOUT_MS))
        return problem_set(problem, "the call cannot be counted for 'rate', since another jail of "
                                    "this user keeps the counts locked; try again");

    bool is_counted = count_under_lock(counter, rules, wait_ms, problem);

    flock(counter->file, LOCK_UN);
    return is_counted;
}
