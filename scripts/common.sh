# shellcheck shell=bash
# What the scripts share. Each sources this.

# shellcheck disable=SC2034 # read by the scripts
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

say() {
    echo "${0##*/}: $*" >&2
}

refuse() {
    say "$@"
    exit 2
}

installed() {
    command -v -- "$1" >/dev/null
}

# For an argument that the script does not know. Its help is the comment at its top.
help_or_refuse() {
    [[ $1 == -h || $1 == --help ]] || refuse "unknown argument $1; see $0 --help"
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
    exit 0
}

# configure FOLDER [OPTION...]: prints CMake's output only if it fails. Optional packages are looked
# for afresh, as they may have been installed since the last time.
configure() {
    local output
    local -a fresh=(-G Ninja)
    [[ ! -f $1/CMakeCache.txt ]] || fresh=(-U 'FERRY_WITH_*')
    output=$(cmake -S "$root" -B "$1" "${fresh[@]}" "${@:2}" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}
