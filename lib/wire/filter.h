/* The system-call filter as a compiled program: the loader installs it, and `switchboard try
 * --trace` judges calls by it. The build makes both variants from loader/filter/table.c. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>

extern const struct sock_fprog filter_standard;

/* For a kernel whose Landlock cannot scope abstract sockets: EPERM for socket(AF_UNIX) and for
 * datagram pairs, which can be pointed at any address. Stream pairs still work. */
extern const struct sock_fprog filter_without_unix_sockets;

static inline const struct sock_fprog *filter_program(bool denies_unix_sockets)
{
    return denies_unix_sockets ? &filter_without_unix_sockets : &filter_standard;
}

/* Runs a program as the kernel would, without installing it. `call->arch` is an AUDIT_ARCH_ value.
 * The verdict is SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS, or SECCOMP_RET_ERRNO with the number
 * in its SECCOMP_RET_DATA bits. A program that uses an instruction which libseccomp never writes,
 * or runs off its end, gives SECCOMP_RET_KILL_THREAD. */
uint32_t filter_evaluate(const struct sock_fprog *program, const struct seccomp_data *call);
