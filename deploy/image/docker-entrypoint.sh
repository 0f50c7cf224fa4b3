#!/bin/sh
# Takes what Redis's image takes: options, a configuration file, or a command. Also the name of a keybell tool.
set -eu

case ${1-} in
    '' | -* | *.conf | *.toml) set -- redis-server "$@" ;;
    check | completions | ping | watch) set -- keybell "$@" ;;
esac

# Data files are private, as Redis's image makes them.
if [ "$(umask)" = 0022 ]; then
    umask 0077
fi
exec "$@"
