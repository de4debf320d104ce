#!/bin/sh
# Runs a command with the software in this directory:
#
#   ./run COMMAND [ARGUMENT...]
#   ./run                  starts a shell
#   eval "$(./run --env)"  sets the variables in this shell
#
# The programs name their directory, so the first run in a new place rewrites them.

fail() {
    printf 'error: %s\n' "$1" >&2
    [ -z "${2-}" ] || printf 'hint: %s\n' "$2" >&2
    exit 1
}

# Whether a path is short and plain enough to be written into programs, search paths and scripts.
fits() {
    case $1 in
        [!/]* | *[!A-Za-z0-9/._+@~-]*) return 1 ;;
    esac
    [ ${#1} -le @MAX_LENGTH@ ]
}

# Several processes may be here at once. Each file is replaced whole, and all arrive at the same.
relocate() {
    LC_ALL=C
    export LC_ALL
    cd "$top" || exit
    home=$top
    if ! fits "$home"; then
        home=${HSTORE_LINK:-$HOME/.hstore-links/$(printf %s "$top" | cksum | cut -d' ' -f1)}
        fits "$home" || fail "the path of $top is long or has special characters, and so has $home" \
            "set HSTORE_LINK to a short path at which a link to it can be made"
        mkdir -p "${home%/*}/" && { [ -L "$home" ] || ln -sn "$top" "$home" 2>/dev/null; }
        [ "$home" -ef "$top" ] || fail "cannot make $home a link to $top" \
            "remove it, or set HSTORE_LINK to another path"
    fi
    padding=$(printf %s @PADDING@ | cut -c $((${#home} + 1))-)
    root=$home/$padding
    [ -w .hstore ] || fail "$top is read-only, and has not been set up in this place" \
        "have its owner run \`$top/run true\` once"
    [ -L "$padding" ] || ln -sn store "$padding" 2>/dev/null || [ -L "$padding" ] ||
        fail "cannot make a link in $top"
    # A run that was cut short leaves files with either root, so every root is remembered.
    rm -f .hstore/current
    grep -qxF "$root" .hstore/roots || printf '%s\n' "$root" >>.hstore/roots || exit
    edits=$(grep -vxF "$root" .hstore/roots | sed "s/\\./\\\\./g; s|.*|s,&,$root,g|")
    xargs -0 -r sed -i -e "$edits" <.hstore/files &&
        xargs -0 -r touch -d @@TIME@ <.hstore/files &&
        printf '%s\n' "$root" >.hstore/current ||
        fail "cannot rewrite the files in $top" "mend that, and run this again"
}

hstore_top=$(readlink -f -- "$0") && hstore_top=${hstore_top%/*} || exit
{ read -r hstore_root <"$hstore_top/.hstore/current"; } 2>/dev/null
[ "$hstore_root" -ef "$hstore_top/store" ] || (top=$hstore_top && relocate) || exit

[ "${1-}" != --env ] || exec cat "$hstore_top/.hstore/env.sh"
. "$hstore_top/.hstore/env.sh"
[ $# -gt 0 ] || set -- "${SHELL:-/bin/sh}"
exec "$@"
