# shellcheck shell=bash
# What launchers and sanitizers need in a test on one machine. Source it.

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export PRTE_ALLOW_RUN_AS_ROOT=1 PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1

# Loopback only. prterun refuses such a limit beside other interfaces, and on one machine it has no
# other daemon to talk to.
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo UCX_NET_DEVICES=lo

# mpirun otherwise waits two seconds before it ends a job that has failed.
export OMPI_MCA_odls_base_sigkill_timeout=0

# hwloc's plug-ins look for displays and devices, which is slow and leaks.
export HWLOC_PLUGINS_PATH=/nonexistent

ferry_test_support=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export LSAN_OPTIONS="suppressions='$ferry_test_support/lsan.supp':print_suppressions=0:${LSAN_OPTIONS:-}"
# Up to GCC 13 it guesses the bounds of a dlopened library's TLS, and crashes when the guess is wrong.
export ASAN_OPTIONS="intercept_tls_get_addr=0:${ASAN_OPTIONS:-}"
export UBSAN_OPTIONS="print_stacktrace=1:${UBSAN_OPTIONS:-}"
