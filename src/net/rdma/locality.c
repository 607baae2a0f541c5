#include <stdio.h>

#include "net/select.h"

static char gpu[32];

void net_set_gpu(const char *pci_address)
{
    snprintf(gpu, sizeof(gpu), "%s", pci_address);
}
