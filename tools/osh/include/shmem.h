/* Leads to Ferry's header from a folder that can be searched before Open MPI's. */
#include "../../shmem.h"
