/* Where the programs are installed, and who may launch. Both are fixed at compile time. */
#pragma once

#define CALLERS_GROUP "mcp-callers"

#define BWRAP_PATH "/usr/bin/bwrap"
#define LAUNCHER_PATH PREFIX "/bin/launcher"
#define DATA_DIR PREFIX "/share/mcp-switchboard"
#define LIBEXEC_ROOT PREFIX "/libexec/mcp-switchboard"
