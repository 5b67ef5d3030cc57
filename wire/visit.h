/* What `switchboard shell` and `switchboard login` ask of the program `visit`, which only root can
 * use:
 *
 *     visit CALLER_UID NETWORK --profile=NAME --plugin=NAME [--instance=NAME] -- [WORD]...
 *
 * It launches the plugin as that caller would. With words, they run in the plugin's place. */
#pragma once

#define VISIT_USUAL_NETWORK "usual"
#define VISIT_OWN_LOOPBACK "own-loopback" /* `hosts = *`, unless the manifest has [egress] */

/* For ACTION_VISIT, the builder finds each word in the caller's environment, behind this. */
#define VISIT_WORD "=word="
