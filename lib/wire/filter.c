#include "lib/wire/filter.h"

#include <string.h>

uint32_t filter_evaluate(const struct sock_fprog *program, const struct seccomp_data *call)
{
    uint32_t accumulator = 0;
    for (size_t next = 0; next < program->len;) {
        const struct sock_filter *step = &program->filter[next++];
        switch (step->code) {
        case BPF_LD | BPF_W | BPF_ABS:
            if (step->k > sizeof *call - sizeof accumulator)
                return SECCOMP_RET_KILL_THREAD;
            memcpy(&accumulator, (const char *)call + step->k, sizeof accumulator);
            break;
        case BPF_ALU | BPF_AND:
            accumulator &= step->k;
            break;
        case BPF_JMP | BPF_JA:
            next += step->k;
            break;
        case BPF_JMP | BPF_JEQ:
            next += accumulator == step->k ? step->jt : step->jf;
            break;
        case BPF_JMP | BPF_JGT:
            next += accumulator > step->k ? step->jt : step->jf;
            break;
        case BPF_JMP | BPF_JGE:
            next += accumulator >= step->k ? step->jt : step->jf;
            break;
        case BPF_RET:
            return step->k;
        default:
            return SECCOMP_RET_KILL_THREAD;
        }
    }
    return SECCOMP_RET_KILL_THREAD;
}
