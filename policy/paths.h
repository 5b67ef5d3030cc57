/* Every path and name of an installed machine. They are fixed when the programs are compiled. */
#pragma once

#define CALLERS_GROUP "mcp-callers"

#define POLICY_DIR "/etc/mcp-switchboard"
#define PROFILES_DIR POLICY_DIR "/profiles"
#define MANIFESTS_DIR POLICY_DIR "/plugins"
#define SECRETS_DIR POLICY_DIR "/secrets"
#define PLUGINS_DIR "/opt/plugins"

#define VARIABLE_DIR "/var/lib/mcp-switchboard"
/* STATE_DIR/CALLER_UID/PLUGIN/PROFILE/INSTANCE. Only the last folder is the profile user's. */
#define STATE_DIR VARIABLE_DIR "/state"
/* Stands for INSTANCE when none was given. No instance's name starts with an underscore. */
#define DEFAULT_INSTANCE "_default"
/* DENIED_DIR/PLUGIN lists the hosts that the proxy refused that plugin. */
#define DENIED_DIR VARIABLE_DIR "/denied"

#define CGROUP_ROOT "/sys/fs/cgroup"
/* Holds one cgroup for each jail. */
#define CGROUP_DIR CGROUP_ROOT "/mcp-switchboard"

#define BWRAP_PATH "/usr/bin/bwrap"
#define LAUNCHER_PATH PREFIX "/bin/launcher"
#define DATA_DIR PREFIX "/share/mcp-switchboard"
#define LIBEXEC_DIR PREFIX "/libexec/mcp-switchboard"
#define SUPERVISOR_PATH LIBEXEC_DIR "/supervisor"
#define BUILDER_PATH LIBEXEC_DIR "/builder"
#define LOADER_PATH LIBEXEC_DIR "/loader"
#define STATIC_LOADER_PATH LIBEXEC_DIR "/loader-static"
#define PROXY_PATH LIBEXEC_DIR "/proxy"
#define TRIAL_PATH LIBEXEC_DIR "/trial"
