/* Preloaded, it makes a process see a machine with 64 cores. */
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

enum {
    CORES = 64
};

long sysconf(int name)
{
    long (*real)(int) = (long (*)(int))dlsym(RTLD_NEXT, "sysconf");

    return name == _SC_NPROCESSORS_CONF || name == _SC_NPROCESSORS_ONLN ? CORES : real(name);
}

int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset)
{
    (void)pid;
    CPU_ZERO_S(cpusetsize, cpuset);
    for (size_t core = 0; core < CORES; core++)
        CPU_SET_S(core, cpusetsize, cpuset);
    return 0;
}
