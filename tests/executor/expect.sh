# shellcheck shell=bash
# What the scripts here share. A script works in a scratch folder, and stops at its first failure.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=tests/support/environment.sh
source "$here/../support/environment.sh"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
ulimit -c 0

fail() {
    echo "failed: $*" >&2
    exit 1
}

# ends STATUS REGEX COMMAND...: the command ends so, and a line of what it prints matches.
ends() {
    local wanted=$1 pattern=$2 status=0 output
    shift 2
    output=$("$@" 2>&1) || status=$?
    ((status == wanted)) || fail "$* ended with $status, not $wanted:"$'\n'"$output"
    grep -Eq -e "$pattern" <<<"$output" || fail "$* did not print $pattern:"$'\n'"$output"
}

prints() {
    ends 0 "$@"
}

# line_of TEXT FILE: the number of the first line that holds the text.
line_of() {
    grep -nFm1 -e "$1" "$2" | cut -d: -f1
}
