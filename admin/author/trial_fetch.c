/* Builds a published server for a trial, by the steps of `plugin add`, in a folder that lasts only
 * as long as the trial. */
#include "admin/author/trial_setup.h"

#include "admin/sources/release.h"
#include "lib/os/tree.h"
#include "lib/os/walk.h"

#include <fcntl.h>
#include <unistd.h>

static bool open_to_owner(const struct walk_entry *entry, void *context)
{
    mode_t mode = entry->status.st_mode;
    (void)context;
    return S_ISLNK(mode) || fchmodat(entry->folder, entry->name,
                                     S_ISDIR(mode) || (mode & 0111) ? 0755 : 0644, 0) == 0;
}

/* An image may hold files and folders that are closed even to their owner. */
static bool open_up(const char *path, struct problem *problem)
{
    return geteuid() == 0 ||
           walk_tree(path, &(struct walk){"open up", open_to_owner, NULL, NULL}, problem);
}

/* Removes all but the finished files from the draft, and lets the plugin's user reach those. */
static bool remove_scratch(struct job *job)
{
    const char *const scratch[] = {JOB_REGISTRY, JOB_BUILD, JOB_GIVEN};
    for (size_t i = 0; i < COUNT(scratch); i++)
        if (!open_up(job_path(job, scratch[i]), job->problem) ||
            !tree_remove(job_path(job, scratch[i]), job->problem))
            return false;
    if (geteuid() != 0)
        return open_up(job_path(job, JOB_VERSION), job->problem);
    return tree_seal(job_path(job, JOB_VERSION), job->problem) &&
           (chmod(job->draft, 0711) == 0 ||
            problem_set(job->problem, "cannot open up %s: %m", job->draft));
}

bool trial_fetch(struct arena *arena, struct trial *trial, struct problem *problem)
{
    struct job job = {.arena = arena, .problem = problem, .name = TRIAL_NAME};
    struct release release = {0};
    struct problem ignored;
    if (!trial_policy_find_source(arena, trial, &release.source, problem))
        return false;
    if (!release.source.reference)
        return true;
    bool is_built = job_begin_for_trial(&job) && release_build(&job, &release) &&
                    remove_scratch(&job) && job_check_interrupt(&job);
    if (is_built) {
        trial->fetched = job.draft;
        job.draft = NULL;
    } else if (job.draft) {
        open_up(job_path(&job, JOB_VERSION), &ignored);
        open_up(job_path(&job, JOB_BUILD), &ignored);
    }
    job_end(&job);
    return is_built;
}
