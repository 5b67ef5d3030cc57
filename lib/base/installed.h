/* Where the programs are installed, and who may launch. All of it is fixed when they are compiled.
 */
#pragma once

#define CALLERS_GROUP "mcp-callers"

#define BWRAP_PATH "/usr/bin/bwrap"
#define LAUNCHER_PATH PREFIX "/bin/launcher"
#define DATA_DIR PREFIX "/share/mcp-switchboard"
#define LIBEXEC_ROOT PREFIX "/libexec/mcp-switchboard"
