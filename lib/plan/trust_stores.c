/* Makes each runtime in a jail with [egress] trust the host's authorities and the launch's own. */
#include "lib/plan/egress.h"

#include "lib/policy/path.h"
#include "lib/policy/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define TRUST_FOLDER "/etc/ssl/certs"
#define NODE_TRUST_OPTION "--use-openssl-ca"
#define JAVA_TRUST_OPTION "-Djavax.net.ssl.trustStore=" PLAN_KEYSTORE
#define CERTIFI "certifi/cacert.pem"

static const char *const host_bundles[] = {
    PLAN_BUNDLE,
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/tls/cert.pem",
    "/etc/ssl/cert.pem",
};

static const char *const bundle_variables[] = {
    "SSL_CERT_FILE",      /* OpenSSL and so Python, Node and .NET; Go; httpx; Deno; Bun */
    "CURL_CA_BUNDLE",     /* curl */
    "REQUESTS_CA_BUNDLE", /* requests, which has roots of its own */
    "GIT_SSL_CAINFO",     /* git */
};

/* Where, in the jail, Python's environments keep their python3.N folders. */
static const char *const python_libraries[] = {
    "/app/venv/lib", "/app/.venv/lib", "/app/lib",  "/usr/local/lib", "/usr/lib",
    "/opt/venv/lib", "/opt/conda/lib", "/venv/lib", "/.venv/lib",
};

const char *plan_egress_host_bundle(void)
{
    for (size_t i = 0; i < COUNT(host_bundles); i++)
        if (faccessat(AT_FDCWD, host_bundles[i], R_OK, AT_EACCESS) == 0)
            return host_bundles[i];
    return NULL;
}

static void set(const struct planner *planner, const char *name, const char *value)
{
    plan_set_variable(planner->arena, planner->plan, name, value, ORIGIN_PROXY);
}

static void add_option(const struct planner *planner, const char *name, const char *option)
{
    for (size_t i = 0; i < planner->plan->variable_count; i++) {
        struct variable *given = &planner->plan->variables[i];

        if (strcmp(given->name, name) == 0 && given->value != NULL && *given->value != '\0') {
            given->value = arena_format(planner->arena, "%s %s", given->value, option);
            return;
        }
    }
    set(planner, name, option);
}

static bool read_host_bundle(const struct planner *planner, struct text *text)
{
    const char *path = plan_egress_host_bundle();

    *text = (struct text){.rest = ""};
    if (path == NULL)
        return true;

    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool is_read = text_read(planner->arena, descriptor, path, text, planner->problem);

    close(descriptor);
    return is_read;
}

/* libcurl and others ignore the variables, so the bundle must be at the usual paths. */
static bool add_bundle(const struct planner *planner, const char *certificates)
{
    struct plan *plan = planner->plan;
    struct node *folder = plan_find_node(plan, TRUST_FOLDER);

    for (size_t i = 0; i < COUNT(host_bundles); i++) {
        struct node *other = plan_find_node(plan, host_bundles[i]);

        if (other != NULL)
            *other = (struct node){
                NODE_SYMLINK, ACCESS_INHERITED, other->inside, PLAN_BUNDLE, false, NULL};
    }

    const char *java = folder && folder->kind == NODE_BIND
                           ? path_join(planner->arena, folder->source, "java")
                           : NULL;
    struct stat status;

    if (folder != NULL)
        *folder = (struct node){.kind = NODE_FOLDER, .inside = TRUST_FOLDER, .is_folder = true};
    plan_add_node(planner->arena, plan,
                  (struct node){.kind = NODE_FILE, .inside = PLAN_BUNDLE, .source = certificates});
    return java == NULL || lstat(java, &status) != 0 || !S_ISDIR(status.st_mode) ||
           plan_tree(planner, java, TRUST_FOLDER "/java", ACCESS_INHERITED);
}

/* The proxy presents the launch's authority to an allowed client only for a credential's hosts. So
 * without credentials, the trust stores that are slow to prepare are left as they are. */
static bool has_credentials(const struct planner *planner)
{
    return planner->input->manifest->egress.credential_count > 0;
}

bool plan_trust_stores(const struct planner *planner)
{
    struct text bundle;

    for (size_t i = 0; i < COUNT(bundle_variables); i++)
        set(planner, bundle_variables[i], PLAN_BUNDLE);
    /* NODE_EXTRA_CA_CERTS would leave Node's own roots trusted, and is parsed at every start. */
    add_option(planner, "NODE_OPTIONS", NODE_TRUST_OPTION);
    set(planner, "DENO_TLS_CA_STORE", "system");
    if (!read_host_bundle(planner, &bundle) || !add_bundle(planner, bundle.rest))
        return false;
    if (has_credentials(planner)) {
        add_option(planner, "JAVA_TOOL_OPTIONS", JAVA_TRUST_OPTION);
        plan_add_node(
            planner->arena, planner->plan,
            (struct node){.kind = NODE_KEYSTORE, .inside = PLAN_KEYSTORE, .source = bundle.rest});
    }
    return true;
}

/* Where a path of the jail lies among the plugin's own files, or NULL. A node hides what is below
 * it unless it is a folder, and the last one planned is on top. */
static const char *in_own_files(const struct planner *planner, const char *inside)
{
    const struct plan *plan = planner->plan;
    bool is_image = planner->input->manifest->rootfs != NULL;

    for (size_t i = plan->node_count; i > 0; i--) {
        const struct node *node = &plan->nodes[i - 1];

        if (node->kind == NODE_FOLDER || !path_is_within(inside, node->inside))
            continue;
        if (node->kind != NODE_BIND || node->grant != NULL ||
            !(is_image || path_is_within(inside, "/app")))
            return NULL;
        return arena_format(planner->arena, "%s%s", node->source, inside + strlen(node->inside));
    }
    return NULL;
}

static void cover_with_bundle(const struct planner *planner, const char *inside)
{
    const char *host = in_own_files(planner, inside);
    struct trusted_path found;
    struct problem ignored;

    /* The stage follows no link. */
    if (host != NULL && trust_resolve(host, TRUST_ANYONE, &found, &ignored) &&
        strcmp(found.path, host) == 0 && S_ISREG(found.status.st_mode))
        plan_add_node(planner->arena, planner->plan,
                      (struct node){.kind = NODE_ALIAS, .inside = inside, .source = PLAN_BUNDLE});
}

static void cover_in_environments(const struct planner *planner, const char *library)
{
    const char *host = in_own_files(planner, library);
    DIR *folder = host == NULL ? NULL : opendir(host);

    if (folder == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
        if (strncmp(entry->d_name, "python3", strlen("python3")) == 0)
            cover_with_bundle(planner, arena_format(planner->arena, "%s/%s/site-packages/" CERTIFI,
                                                    library, entry->d_name));
    closedir(folder);
}

void plan_certifi(const struct planner *planner)
{
    if (!has_credentials(planner))
        return;
    cover_with_bundle(planner, "/app/" CERTIFI);
    for (size_t i = 0; i < COUNT(python_libraries); i++)
        cover_in_environments(planner, python_libraries[i]);
}
