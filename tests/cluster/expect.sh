# shellcheck shell=bash
# How the scenarios judge a command. Each leaves its standard output and error in $output.

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Leaves the command's status in $status. A skip ends the scenario as one.
capture() {
    echo "+ $*"
    status=0
    output=$("$@" 2>&1) || status=$?
    echo "$output"
    ((status != 77)) || exit 77
    [[ ! $output =~ (ERROR: [A-Za-z]+Sanitizer|: runtime error: ) ]] || fail "a sanitizer found a fault"
}

# Some line of the last command's output matches the extended regular expression.
said() {
    grep -Eq -- "$1" <<<"$output" || fail "no line matches: $1"
}

# prints REGEX COMMAND...
prints() {
    capture "${@:2}"
    ((status == 0)) || fail "the command ended with status $status"
    said "$1"
}

# fails_with REGEX COMMAND...
fails_with() {
    capture "${@:2}"
    ((status != 0)) || fail "the command should have failed"
    said "$1"
}

# The last command's output is JSON for which the jq expression is true.
holds() {
    jq -e "$1" <<<"$output" >/dev/null || fail "not true: $1"
}

# Waits for the processes, and returns the highest status.
await() {
    local pid worst=0
    for pid; do
        wait "$pid" || worst=$(($? > worst ? $? : worst))
    done
    return $worst
}
