// Stands for the transport in a build that leaves it out.
#include "net/driver.h"

const struct net_driver verbs_driver = {.name = "verbs"};
