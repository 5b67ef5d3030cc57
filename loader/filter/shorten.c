/* The result is written from its end backwards, so that each jump's target already has a place.
 * A place is the number of instructions from there to the end. */
#include "loader/filter/shorten.h"

#include <linux/seccomp.h>

#define LOAD (BPF_LD | BPF_W | BPF_ABS)
#define NUMBER offsetof(struct seccomp_data, nr)
#define ARCHITECTURE offsetof(struct seccomp_data, arch)
#define X32_BIT UINT32_C(0x40000000)

struct writer {
    const struct sock_filter *full;
    struct program *backwards;
    size_t places[BPF_MAXINSNS]; /* of the full program's instructions; 0: not yet written */
    bool fits;
};

struct range {
    uint32_t first;
    size_t place;
};

static size_t put(struct writer *writer, struct sock_filter step)
{
    writer->backwards->steps[writer->backwards->count] = step;
    return ++writer->backwards->count;
}

static size_t put_test(struct writer *writer, uint16_t code, uint32_t operand, size_t yes,
                       size_t no)
{
    size_t next = writer->backwards->count;
    writer->fits &= next - yes <= UINT8_MAX && next - no <= UINT8_MAX;
    return put(writer,
               (struct sock_filter){code, (uint8_t)(next - yes), (uint8_t)(next - no), operand});
}

static size_t put_verdict(struct writer *writer, uint32_t verdict)
{
    const struct program *written = writer->backwards;
    for (size_t index = 0; index < written->count; index++)
        if (written->steps[index].code == BPF_RET && written->steps[index].k == verdict)
            return index + 1;
    return put(writer, (struct sock_filter)BPF_STMT(BPF_RET, verdict));
}

static bool always_holds(const struct sock_filter *step)
{
    return step[0].code == LOAD && step[1].code == (BPF_ALU | BPF_AND) && step[1].k == 0 &&
           step[2].code == (BPF_JMP | BPF_JEQ) && step[2].k == 0;
}

/* Writes the full program from this instruction on, and returns its place. */
static size_t put_rest(struct writer *writer, size_t index)
{
    const struct sock_filter *step = &writer->full[index];
    size_t *place = &writer->places[index];
    if (*place != 0)
        return *place;
    if (step->code == BPF_RET)
        return *place = put_verdict(writer, step->k);
    if (step->code == (BPF_JMP | BPF_JA))
        return *place = put_rest(writer, index + 1 + step->k);
    if (always_holds(step))
        return *place = put_rest(writer, index + 3 + step[2].jt);
    if (BPF_CLASS(step->code) == BPF_JMP) {
        size_t no = put_rest(writer, index + 1 + step->jf);
        size_t yes = put_rest(writer, index + 1 + step->jt);
        return *place = put_test(writer, step->code, step->k, yes, no);
    }
    size_t next = put_rest(writer, index + 1);
    uint32_t distance = (uint32_t)(writer->backwards->count - next);
    if (distance > 0)
        put(writer, (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, distance));
    return *place = put(writer, *step);
}

/* Runs the full program for one call, up to its verdict or its first look at an argument. */
static size_t follow(const struct sock_filter *full, uint32_t architecture, uint32_t number)
{
    uint32_t value = 0;
    for (size_t index = 0;; index++) {
        const struct sock_filter *step = &full[index];
        if (step->code == LOAD && (step->k == NUMBER || step->k == ARCHITECTURE))
            value = step->k == NUMBER ? number : architecture;
        else if (step->code == (BPF_JMP | BPF_JA))
            index += step->k;
        else if (step->code == (BPF_JMP | BPF_JEQ))
            index += value == step->k ? step->jt : step->jf;
        else if (step->code == (BPF_JMP | BPF_JGT))
            index += value > step->k ? step->jt : step->jf;
        else if (step->code == (BPF_JMP | BPF_JGE))
            index += value >= step->k ? step->jt : step->jf;
        else
            return index;
    }
}

static size_t put_search(struct writer *writer, const struct range *ranges, size_t count)
{
    if (count == 1)
        return ranges[0].place;
    /* One number amid two ranges that are alike takes one comparison, not two. */
    if (count == 3 && ranges[0].place == ranges[2].place && ranges[1].first + 1 == ranges[2].first)
        return put_test(writer, BPF_JMP | BPF_JEQ, ranges[1].first, ranges[1].place,
                        ranges[0].place);
    size_t half = count / 2;
    size_t above = put_search(writer, ranges + half, count - half);
    size_t below = put_search(writer, ranges, half);
    return put_test(writer, BPF_JMP | BPF_JGE, ranges[half].first, above, below);
}

bool filter_shorten(const struct program *full, uint32_t architecture, struct program *result)
{
    /* Past the real calls, only x32's bit and -1, which a tracer uses to skip a call, matter. */
    static const uint32_t far_numbers[] = {X32_BIT, UINT32_MAX};
    struct program backwards = {0};
    struct writer writer = {.full = full->steps, .backwards = &backwards, .fits = true};
    struct range ranges[FILTER_CALL_NUMBERS + 2];
    size_t count = 0;
    for (uint32_t index = 0; index < FILTER_CALL_NUMBERS + 2; index++) {
        uint32_t number =
            index < FILTER_CALL_NUMBERS ? index : far_numbers[index - FILTER_CALL_NUMBERS];
        size_t place = put_rest(&writer, follow(full->steps, architecture, number));
        if (count == 0 || ranges[count - 1].place != place)
            ranges[count++] = (struct range){number, place};
    }
    put_search(&writer, ranges, count);
    size_t native = put(&writer, (struct sock_filter)BPF_STMT(LOAD, NUMBER));
    size_t foreign = put(&writer, full->steps[follow(full->steps, ~architecture, 0)]);
    put_test(&writer, BPF_JMP | BPF_JEQ, architecture, native, foreign);
    put(&writer, (struct sock_filter)BPF_STMT(LOAD, ARCHITECTURE));

    result->count = backwards.count;
    for (size_t index = 0; index < backwards.count; index++)
        result->steps[index] = backwards.steps[backwards.count - 1 - index];
    return writer.fits;
}
