// Starting from an MPI communicator, by broadcasting a unique ID over it. Ferry links no MPI, so
// this uses the one that the program has loaded, in either of the two common ABIs.
#include <dlfcn.h>

#include "api/nvshmem/internal.h"

#define MPICH_BYTE 0x4c00010d

// Open MPI's handles are pointers and MPICH's are ints. Either travels in one register.
typedef uintptr_t mpi_handle;

struct mpi {
    mpi_handle comm, byte;
    int (*initialized)(int *flag);
    int (*rank)(mpi_handle comm, int *rank);
    int (*size)(mpi_handle comm, int *size);
    int (*broadcast)(void *buffer, int count, mpi_handle type, int root, mpi_handle comm);
};

static bool find_mpi(const void *comm, struct mpi *mpi)
{
    void *open_mpi_byte = dlsym(RTLD_DEFAULT, "ompi_mpi_byte");
    if (open_mpi_byte)
        *mpi = (struct mpi){.comm = *(const uintptr_t *)comm, .byte = (uintptr_t)open_mpi_byte};
    else if (dlsym(RTLD_DEFAULT, "MPIR_Dup_fn"))
        *mpi = (struct mpi){.comm = (mpi_handle)(*(const int *)comm), .byte = MPICH_BYTE};
    else
        return false;
    mpi->initialized = (__typeof__(mpi->initialized))dlsym(RTLD_DEFAULT, "MPI_Initialized");
    mpi->rank = (__typeof__(mpi->rank))dlsym(RTLD_DEFAULT, "MPI_Comm_rank");
    mpi->size = (__typeof__(mpi->size))dlsym(RTLD_DEFAULT, "MPI_Comm_size");
    mpi->broadcast = (__typeof__(mpi->broadcast))dlsym(RTLD_DEFAULT, "MPI_Bcast");
    return mpi->initialized && mpi->rank && mpi->size && mpi->broadcast;
}

int nvshmem_choose_mpi_job(const char *call, const void *comm)
{
    struct mpi mpi;
    int running = 0;
    if (!find_mpi(comm, &mpi)) {
        nvshmem_refuse(
            status_fail(STATUS_INVALID, call,
                        "the program has loaded neither Open MPI nor an MPI with MPICH's ABI; "
                        "start from a unique ID instead"));
        return NVSHMEMX_ERROR_NOT_SUPPORTED;
    }
    if (mpi.initialized(&running) != 0 || !running)
        return nvshmem_refuse(
            status_fail(STATUS_INVALID, call, "MPI is not running; call MPI_Init first"));
    shmemx_unique_id_t id = {{0}};
    int rank;
    int size;
    if (mpi.rank(mpi.comm, &rank) != 0 || mpi.size(mpi.comm, &size) != 0 ||
        (rank == 0 && shmemx_get_unique_id(&id) != 0) ||
        mpi.broadcast(&id, sizeof(id), mpi.byte, 0, mpi.comm) != 0)
        return nvshmem_refuse(
            status_fail(STATUS_SYSTEM, call, "cannot broadcast over the MPI communicator"));
    return nvshmem_choose_id(call, &id, rank, size);
}
