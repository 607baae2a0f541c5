# shellcheck shell=bash
# The kernel programs that the rigs run, at sizes that suit a slow machine. It needs $build.

# run_kernels LAUNCH...: the words go before each program.
# shellcheck disable=SC2154 # the caller sets it
run_kernels() {
    prints '^passed: graph' "$@" "$build/tests/device/device_suite" --scale 50 queries transfers \
        local_memory typed atomics waits burst flood divergence contention ordering barriers graph
    prints '^verified [1-9]' "$@" "$build/examples/moe_alltoall" --tokens 8 --hidden 1001 \
        --experts 23 --topk 4 --iters 2 --skew 0.3
}
