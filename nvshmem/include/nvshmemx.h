/* NVSHMEM's extensions. Programs use them with <nvshmem.h> alone too, so that has them all. */
#include "nvshmem.h"
