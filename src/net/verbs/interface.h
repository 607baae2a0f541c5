// What the kernel knows of the network interface and the card behind a port. ports.c asks as the
// transport starts, on the thread that starts the library.
#pragma once

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

// Returns how many bits of the GID name its subnet, or 0 if no interface here has that address.
int interface_prefix_bits(const uint8_t gid[16]);

// Whether any routing table leads through this interface to a gateway.
bool interface_has_gateway(unsigned interface_index, bool ipv4);

// Reads a number such as "mtu" from the sysfs folder of an interface or a port. Returns
// -1 if it is unknown.
long interface_number(const char *folder, const char *name);

// How many members share the traffic of a bond, given the folder in sysfs of the bond or of a VLAN
// on it. Any other interface has 1.
int interface_bond_members(const char *folder);

// Finds the IPoIB interface of an InfiniBand port, given its device's folder in sysfs. Leaves
// `name` alone if there is none.
void interface_of_port(const char *folder, int port, char name[IF_NAMESIZE]);

// Whether the device with this folder in sysfs is part of the bridge to an HGX board's NVSwitches.
bool interface_is_nvswitch_bridge(const char *folder);
