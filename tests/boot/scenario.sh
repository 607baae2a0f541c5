# shellcheck shell=bash
# What the scripts of scenarios share. They are called as SCRIPT CASE JOB FERRYRUN.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck disable=SC2034 # read by the scenarios
job=$2 ferryrun=$3 rigs=$here/../cluster/rigs
# shellcheck source=tests/support/environment.sh
source "$here/../support/environment.sh"

scratch=$(mktemp -d)
export TMPDIR=$scratch
cd "$scratch" || exit

clean_up() {
    local pids
    mapfile -t pids < <(jobs -p)
    kill -KILL "${pids[@]}" 2>/dev/null || true
    rm -rf "$scratch"
}
trap clean_up EXIT

fail() {
    echo "failed: $*"
    tail -n 20 ./*.log 2>/dev/null || true
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

# expect_line NAME REGEX: some line of NAME.log matches.
expect_line() {
    grep -Eq -- "$2" "$1.log" || fail "no line of $1.log matches: $2"
}

# expect STATUS REGEX COMMAND...
expect() {
    local status=0
    "${@:3}" >command.log 2>&1 || status=$?
    ((status == $1)) || fail "status $status, not $1, from: ${*:3}"
    [[ -z $2 ]] || expect_line command "$2"
}

# These two poll without limit: the test's timeout reports what never happens.
await_lines() {
    until (($(cat ./*.log | grep -Ec -- "$2") >= $1)); do sleep "${poll_interval:-0.02}"; done
}

await_exit() {
    local pid
    for pid; do
        while grep -Eqs '^State:\s+[^ZX[:space:]]' "/proc/$pid/status"; do sleep 0.02; done
    done
}

# start_hanging_job N COMMAND...: leaves its process ID in `runner`, and those of its PEs in `pes`.
# shellcheck disable=SC2034 # read by the scenarios
start_hanging_job() {
    : >job.log
    "${@:2}" "$job" hangs >job.log 2>&1 &
    runner=$!
    await_lines "$1" '^pid'
    mapfile -t pes < <(sed -n 's/^pid //p' job.log)
}

new_secret() {
    od -An -N16 -tx1 /dev/urandom | tr -d ' \n'
}

# start_pe PE SIZE COMMAND...: in the background, with its output in PE.log.
pids=()
start_pe() {
    : >"$1.log"
    FERRY_RANK=$1 FERRY_SIZE=$2 "${@:3}" >"$1.log" 2>&1 <&0 &
    pids[$1]=$!
}

# expect_pe PE STATUS [REGEX]
expect_pe() {
    local status=0
    wait "${pids[$1]}" 2>/dev/null || status=$?
    ((status == $2)) || fail "PE $1 ended with status $status, not $2"
    [[ -z ${3:-} ]] || expect_line "$1" "$3"
}
