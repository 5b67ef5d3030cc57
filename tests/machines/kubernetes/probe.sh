# shellcheck shell=bash
# A plugin that says, for each line of its input, whether it can connect to "HOST PORT" or read a
# file. It sends nothing.
while read -r place port; do
    if reason=$( { : <"${port:+/dev/tcp/}$place${port:+/$port}"; } 2>&1); then
        echo yes
    else
        echo "${reason##*: }"
    fi
done
