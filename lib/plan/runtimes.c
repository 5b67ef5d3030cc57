/* A runtime sizes its heap and its pools of threads by the host, since it cannot see the jail's
 * limits. These variables tell it. */
#include "lib/plan/parts.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
    HEAP_PERCENT = 70, /* the rest is for code, stacks and buffers */
    LEAST_CORES = 2,   /* with one, some runtimes choose a collector that stalls */
};

enum measure {
    HEAP_MIB,
    HEAP_BYTES,
    HEAP_BYTES_IN_HEX,
    MEMORY_BYTES,
    CORES,
};

/* With a separator, the variable is a list of options in which a later one wins. */
static const struct hint {
    const char *name;
    const char *option;
    enum measure measure;
    const char *separator;
} hints[] = {
    {"NODE_OPTIONS", "--max-old-space-size=", HEAP_MIB, " "},
    {"DENO_V8_FLAGS", "--max-old-space-size=", HEAP_MIB, ","},
    {"BUN_JSC_forceRAMSize", "", MEMORY_BYTES, NULL},
    {"JAVA_TOOL_OPTIONS", "-Xmx", HEAP_BYTES, " "},
    {"JAVA_TOOL_OPTIONS", "-XX:ActiveProcessorCount=", CORES, " "},
    {"DOTNET_GCHeapHardLimit", "0x", HEAP_BYTES_IN_HEX, NULL},
    {"DOTNET_PROCESSOR_COUNT", "", CORES, NULL},
    {"GOMEMLIMIT", "", HEAP_BYTES, NULL},
    {"GOMAXPROCS", "", CORES, NULL},
    {"OMP_NUM_THREADS", "", CORES, NULL},      /* numpy's OpenBLAS and MKL, and PyTorch */
    {"TOKIO_WORKER_THREADS", "", CORES, NULL}, /* servers written in Rust */
};

/* 0 where there is no limit to tell of. */
static uint64_t measure_of(const struct limits *limits, enum measure measure)
{
    uint64_t heap_mib = (limits->memory >> 20) * HEAP_PERCENT / 100;

    if (measure == CORES && limits->cpu_millicores == LIMIT_NONE)
        return 0;
    if (measure == CORES)
        return MAX(LEAST_CORES, (limits->cpu_millicores + 999) / 1000);
    if (measure == MEMORY_BYTES)
        return limits->memory;
    return measure == HEAP_MIB ? heap_mib : heap_mib << 20;
}

/* Names under [env] are turned into capitals, so also look for the administrator's value under that
 * spelling. */
static struct variable *find_given(const struct plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->variable_count; i++)
        if (strcasecmp(plan->variables[i].name, name) == 0 && plan->variables[i].value != NULL)
            return &plan->variables[i];
    return NULL;
}

static void add_hint(const struct planner *planner, const struct hint *hint, uint64_t number)
{
    struct variable *given = find_given(planner->plan, hint->name);
    const char *value = arena_format(
        planner->arena, hint->measure == HEAP_BYTES_IN_HEX ? "%s%" PRIx64 : "%s%" PRIu64,
        hint->option, number);

    if (given == NULL)
        plan_set_variable(planner->arena, planner->plan, hint->name, value, ORIGIN_DEFAULT);
    else if (strcmp(given->name, hint->name) != 0)
        plan_set_variable(planner->arena, planner->plan, hint->name, given->value, given->origin);
    else if (hint->separator != NULL && *given->value != '\0' &&
             strstr(given->value, hint->option) == NULL)
        given->value = arena_format(planner->arena, "%s%s%s", value, hint->separator, given->value);
}

/* .NET maps its generated code twice, from a file in memory of terabytes. The limit on a file's
 * size that comes with `[limits] state` would kill it for that. */
static void spare_dotnet(const struct planner *planner)
{
    const struct plan *plan = planner->plan;

    if (planner->input->manifest->command.count > 0 && plan->limited_folders.count > 0 &&
        plan->limits.state != LIMIT_NONE)
        add_hint(planner, &(struct hint){.name = "DOTNET_EnableWriteXorExecute", .option = ""}, 0);
}

void plan_runtimes(const struct planner *planner)
{
    spare_dotnet(planner);
    for (size_t i = 0; planner->input->manifest->command.count > 0 && i < COUNT(hints); i++) {
        uint64_t number = measure_of(&planner->plan->limits, hints[i].measure);

        if (number != 0)
            add_hint(planner, &hints[i], number);
    }
}
