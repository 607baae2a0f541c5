# Turns lines of "PATH WHO FIGURE NANOSECONDS" into one Markdown table for each path.

# Keeps each figure's samples in ascending order.
{
    if (!(($1) in figures))
        paths[++n_paths] = $1
    if ($2 == "ferry" && !rank[$1, $3]) {
        rank[$1, $3] = ++figures[$1]
        names[$1, figures[$1]] = $3
    }
    figures[$1] += 0
    key = $1 SUBSEP $2 SUBSEP $3
    for (at = ++count[key]; at > 1 && samples[key, at - 1] > $4 + 0; at--)
        samples[key, at] = samples[key, at - 1]
    samples[key, at] = $4 + 0
}

function median(key,    n) {
    n = count[key]
    return n ? (samples[key, int((n + 1) / 2)] + samples[key, int(n / 2) + 1]) / 2 : 0
}

# The median, and half of the range as a share of it.
function cell(key,    middle) {
    middle = median(key)
    if (!middle)
        return ""
    return sprintf(middle < 100 ? "%.1f ±%.0f%%" : "%.0f ±%.0f%%", middle,
                   50 * (samples[key, count[key]] - samples[key, 1]) / middle)
}

function ratio(other, own) {
    return other ? sprintf(other / own < 10 ? "%.2f" : "%.0f", other / own) : ""
}

function print_row(path, name,    prefix, own, best, five) {
    prefix = path SUBSEP
    own = median(prefix "ferry" SUBSEP name)
    best = median(prefix "ompi4" SUBSEP name)
    five = median(prefix "ompi5" SUBSEP name)
    if (five && (!best || five < best))
        best = five
    printf "| %s | %s | %s | %s | %s | %s | %s |\n", name, cell(prefix "ferry" SUBSEP name),
           cell(prefix "ompi4" SUBSEP name), cell(prefix "ompi5" SUBSEP name),
           cell(prefix "floor" SUBSEP name), ratio(best, own),
           ratio(median(prefix "floor" SUBSEP name), own)
    if (best && name ~ /^(alltoall|allreduce|broadcast)/) {
        logs += log(best / own)
        collectives++
    }
}

END {
    for (p = 1; p <= n_paths; p++) {
        path = paths[p]
        printf "\n| %s, ns | Ferry | Open MPI 4 | Open MPI 5 | floor | to peer | to floor |\n", path
        print "|---|--:|--:|--:|--:|--:|--:|"
        logs = collectives = 0
        for (i = 1; i <= figures[path]; i++)
            print_row(path, names[path, i])
        if (collectives)
            printf "| collectives, geometric mean | | | | | %.2f | |\n", exp(logs / collectives)
    }
}
