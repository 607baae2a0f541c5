# shellcheck shell=bash
# What holds for any report of `ferry-info --check --json`, whatever the timings. It needs expect.sh.
# shellcheck disable=SC2016 # jq's variables

# summary_agrees PATH KEY: that summary says what the rows of that path do.
summary_agrees() {
    holds '[.pairs[] | select(.path == "'"$1"'" and .bytes_per_second)] as $rows | .'"$2"' |
        def median(f): [$rows[] | f] | sort | .[(length - 1) / 2 | floor];
        def is_a_row: . as $found | any($rows[]; . + $found == .);
        if $rows == [] then . == null else
            .pairs == ($rows | length)
            and .median_latency.round_trip_ns == median(.round_trip_ns)
            and .median_bandwidth.bytes_per_second == median(.bytes_per_second)
            and .worst_latency.round_trip_ns == ([$rows[].round_trip_ns] | max)
            and .worst_bandwidth.bytes_per_second == ([$rows[].bytes_per_second] | min)
            and all(.worst_latency, .worst_bandwidth; has("from") and has("to") and is_a_row)
        end'
}

slowest_pe_agrees() {
    holds '[.pairs[] | select(.path == "network" and .bytes_per_second)] as $rows |
        def mean($pe): [$rows[] | select(.from == $pe or .to == $pe) | 1 / .bytes_per_second] |
            select(. != []) | length / add;
        $rows == [] or
            mean(.between_nodes.slowest_pe.pe) / ([mean(range(.check.pes))] | min) < 1 + 1e-9'
}

# Each ordered pair is there once, and has figures unless it has failed.
pairs_add_up() {
    holds '[.pairs[] | [.from, .to]] ==
        [range(.check.pes) as $from | range(.check.pes) | select(. != $from) | [$from, .]]'
    holds '[.pairs[] | select(.round_trip_ns > 0 and .bytes_per_second > 0 | not) | [.from, .to]] ==
        ([.failures[] | [.from, .to]] | sort)'
    summary_agrees 'shared memory' within_nodes
    summary_agrees network between_nodes
    slowest_pe_agrees
}
