# shellcheck shell=bash
# Sourced by quickstart and check, in the top folder: packages and build folders.

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "There is no sudo. Run this as root, then start again: $*" >&2
        return 1
    fi
}

# The packages that the build needs, which debian/control lists one a line.
build_packages() {
    echo gcc libc6-dev
    sed -n '/^Build-Depends:/,/^[^ ]/s/^ \([a-z0-9.+-]*\).*/\1/p' debian/control | grep -v debhelper
}

# Debian's names in, this distribution's out.
local_names() {
    local name ubuntu=
    grep -qsE '^ID(_LIKE)?=.*ubuntu' /etc/os-release && ubuntu=yes
    for name; do
        case $ubuntu:$name in
        yes:linux-perf | yes:bpftool) echo linux-tools-generic ;;
        *) echo "$name" ;;
        esac
    done | sort -u
}

# The names of the installed packages, and the names that those provide.
installed_names() {
    dpkg-query -W -f '${db:Status-Status} ${Package},${Provides}\n' |
        sed -n 's/^installed //p' | tr , '\n' | awk 'NF { print $1 }' | sort -u
}

install_missing() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu, so nothing is installed. Debian's names: $*"
        return
    fi
    local name missing offered=()
    missing=$(comm -23 <(local_names "$@") <(installed_names))
    [ -n "$missing" ] || return 0
    echo "Missing packages: $(xargs <<<"$missing")"
    as_root apt-get -qq update
    for name in $missing; do
        if [[ $(LC_ALL=C apt-cache policy "$name") =~ Candidate:\ [0-9] ]]; then
            offered+=("$name")
        else
            echo "This release does not offer $name; going on without it."
        fi
    done
    [ ${#offered[@]} != 0 ] || return 0
    echo "Installing: ${offered[*]}"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=300 \
        -o Dpkg::Use-Pty=0 --no-install-recommends install "${offered[@]}" >/dev/null
}

# On Ubuntu, /usr/bin/perf and bpftool only work with the tools of the very kernel that runs.
prefer_real_linux_tools() {
    local newest
    newest=$(printf '%s\n' /usr/lib/linux-tools/*/bpftool | sort -V | tail -n 1)
    [ ! -x "$newest" ] || PATH=${newest%/*}:$PATH
    PATH=$PATH:/usr/sbin
}

# configure FOLDER [OPTION...]: also looks again for libraries that were missing last time.
configure() {
    local log again=()
    [ ! -f "$1/build.ninja" ] || again=(--reconfigure)
    if ! log=$(meson setup "${again[@]}" "$@" 2>&1); then
        echo "$log" >&2
        return 1
    fi
}

# compile FOLDER [TARGET...]: a log gets only the warnings and errors.
compile() {
    if [ -t 1 ]; then
        ninja -C "$@"
    else
        ninja -C "$@" | sed -E '/^(\[[0-9]+\/[0-9]+\]|ninja: (Entering|no work))/d'
    fi
}
