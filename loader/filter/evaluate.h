/* Runs a compiled filter as the kernel would, without installing it. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdint.h>

/* The verdict: SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS, or SECCOMP_RET_ERRNO with the number
 * in its SECCOMP_RET_DATA bits. `call->arch` is an AUDIT_ARCH_ value. A program that uses an
 * instruction which libseccomp never writes, or runs off its end, gives SECCOMP_RET_KILL_THREAD. */
uint32_t filter_evaluate(const struct sock_fprog *program, const struct seccomp_data *call);
