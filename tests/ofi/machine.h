// What the programs of this folder share: a machine that has the mock's devices, and a GPU.
#pragma once

#include "mock/mock.h"

struct mock_fabric *mock(void);
