/* Where the programs are installed, and who may launch. All of it is fixed when they are compiled.
 */
#pragma once

#define CALLERS_GROUP "mcp-callers"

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
