# Checks the scopes and orderings in the PTX of lean.cu. Prints each broken rule, and fails if any.
#
# It follows pointers from register to register, and so knows of each address whether it lies in a
# ring ("ring"), in the producers' counters ("counter") or in what the program passed ("given").
# It also follows branches, to see what can be reached without passing a system fence.

function complain(rule, at) {
    printf "%s: %s%s\n", kernel, rule, at ? ": " text[at] : ""
    failed = 1
}

function need(count, what) {
    if (!count)
        complain("has no " what)
}

# The register in an instruction's brackets.
function base(at) {
    return match(text[at], /\[%rd[0-9]+/) ? substr(text[at], RSTART + 1, RLENGTH - 1) : ""
}

function source_kind(at,    words, n, i) {
    if (text[at] ~ /ferry_device_state_copy[];+]/ && op[at] !~ /^ld\./)
        return "state"
    if (op[at] ~ /^ld\.param/)
        return text[at] ~ /param_0\]/ ? "given" : ""
    if (op[at] ~ /^ld\./ && (kind[base(at)] == "state" || text[at] ~ /\[ferry_device_state_copy/))
        return index(text[at], "+" rings "]") ? "ring" : index(text[at], "+" counters "]") ? "counter" : ""
    if (op[at] !~ /^(mov|cvta|add|selp|mad)\./)
        return ""
    n = split(text[at], words, /[ ,;]+/)
    for (i = 3; i <= n; i++)
        if (kind[words[i]] != "")
            return kind[words[i]]
    return ""
}

function trace_pointers(    changed, at, words, found) {
    do {
        changed = 0
        for (at = 1; at <= size; at++) {
            split(text[at], words, /[ ,;]+/)
            if (words[2] ~ /^%rd/ && kind[words[2]] == "" && (found = source_kind(at)) != "") {
                kind[words[2]] = found
                changed = 1
            }
        }
    } while (changed)
    for (at = 1; at <= size; at++)
        place[at] = kind[base(at)]
}

function is_slot_store(at) { return op[at] ~ /^st\.relaxed\.sys\..*v2/ && place[at] == "ring" }
function is_bounce_store(at) { return op[at] ~ /^st\./ && op[at] !~ /relaxed/ && place[at] == "ring" }
function is_system_fence(at) { return op[at] ~ /^fence\.(acq_rel|release|sc)\.sys/ }
function is_atomic(at) { return op[at] ~ /^(atom|red)\./ }

# Marks in `reached` all that can follow `start` before a system fence or the end of the job.
function spread(start,    stack, depth, at) {
    stack[depth = 1] = start
    while (depth)
        for (at = stack[depth--]; at <= size && !(at in reached) && !is_system_fence(at); at++) {
            reached[at] = 1
            if (op[at] ~ /^bra/)
                stack[++depth] = label[target[at]]
            if (op[at] ~ /^(bra|ret|call)/ && !guarded[at])
                break
        }
}

function check_scopes(    at, slots) {
    for (at = 1; at <= size; at++) {
        slots += is_slot_store(at)
        if (is_atomic(at) && place[at] == "ring")
            complain("an atomic touches a ring", at)
        else if (is_atomic(at) && place[at] == "counter" && op[at] !~ /\.gpu\./)
            complain("a counter needs only the GPU's scope", at)
        else if (is_atomic(at) && place[at] != "counter" && op[at] !~ /\.sys\./ && kernel !~ /^wait/)
            complain("an atomic on symmetric memory lacks system scope", at)
        if (op[at] ~ /^ld\./ && place[at] == "ring" && op[at] !~ /^ld\.(acquire\.sys|volatile)/)
            complain("a ring is read without acquiring", at)
        if (op[at] ~ /^(fence|membar)/ && op[at] !~ /^fence\.[a-z_]+\.sys/)
            complain("a fence lacks system scope", at)
    }
    # Even a wait can send a flush. This also shows that the tracing has found the ring.
    need(slots, "system-scope store to a slot")
}

function check_enqueue(    at) {
    for (at = 1; at <= size; at++)
        if (is_system_fence(at))
            complain("a command that carries its value pays for a fence", at)
        else if (is_bounce_store(at))
            complain("a ring is written with a plain store", at)
}

function check_signal(    at, signals, completions, copies) {
    split("", reached)
    spread(1)
    for (at = 1; at <= size; at++) {
        completions += op[at] ~ /^fence\.sc\.sys/
        if (op[at] ~ /^red\..*add/ && ++signals && at in reached)
            complain("a direct signal can pass its data", at)
    }
    need(signals, "direct signal")
    need(completions, "sequential fence in its quiet")
    # In a group, other threads than the copiers go on, so only a lone thread's path tells.
    if (kernel ~ /tg$/)
        return
    split("", reached)
    for (at = 1; at <= size; at++)
        if (is_bounce_store(at) && ++copies)
            spread(at)
    need(copies, "copy to the bounce space")
    for (at in reached)
        if (is_slot_store(at))
            complain("a command can pass its bounced data", at)
}

function check_wait(    at, polls) {
    for (at = 1; at <= size; at++)
        if (op[at] ~ /^ld\./ && place[at] == "given" && ++polls && op[at] !~ /^ld\.acquire\.sys/)
            complain("a signal is read without acquiring", at)
    need(polls, "load of its signal")
}

function check_barrier(    at) {
    split("", reached)
    spread(1)
    for (at in reached)
        if (is_slot_store(at))
            complain("a barrier can pass earlier stores", at)
}

function check_kernel() {
    trace_pointers()
    check_scopes()
    if (kernel ~ /^enqueue/) check_enqueue()
    if (kernel ~ /^signal/) check_signal()
    if (kernel == "wait_signal") check_wait()
    if (kernel == "wait_barrier") check_barrier()
    checked++
}

/ rings_offset = / { rings = $NF + 0 }
/ counters_offset = / { counters = $NF + 0 }

/\.entry (enqueue|fetch|signal|wait)/ {
    kernel = $NF
    sub(/\(.*/, "", kernel)
    size = 0
    split("", kind)
    next
}
kernel == "" { next }
/^}/ { check_kernel(); kernel = ""; next }
/^\$L.*:/ { label[substr($1, 1, length($1) - 1)] = size + 1; next }

$1 ~ /^[@a-z]/ {
    guarded[++size] = $1 ~ /^@/
    if (guarded[size])
        sub(/@[^ \t]+/, "")
    $1 = $1
    text[size] = $0
    op[size] = $1
    target[size] = substr($2, 1, length($2) - 1)
}

END {
    kernel = FILENAME
    need(checked, "kernels")
    exit failed
}
