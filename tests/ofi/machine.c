#include "machine.h"

#include <dlfcn.h>
#include <string.h>

#include "support/check.h"

struct mock_fabric *mock(void)
{
    void *library = dlopen("libfabric.so.1", RTLD_NOW | RTLD_NODELETE);
    CHECK(library && dlsym(library, "mock_fabric"));
    return dlsym(library, "mock_fabric");
}

int __real_access(const char *path, int mode);

int __wrap_access(const char *path, int mode)
{
    return strcmp(path, "/dev/nvidiactl") == 0 ? 0 : __real_access(path, mode);
}
