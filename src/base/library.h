// Loads an optional library when it is first needed, so that a machine without it loses only its
// feature. The launcher, the topology and the RDMA transports call it as they start, on any thread.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// A function to look up, and the pointer that receives it.
struct library_symbol {
    const char *name;
    void *pointer;
    bool optional;
};

struct library {
    const char *file;
    const char *package; // what to install
    bool is_global;      // its plug-ins may look for its symbols in the program
    const struct library_symbol *symbols;
    size_t count;
};

// Loads it for good: its threads and exit handlers would not survive an unload. On failure,
// `why_not` gets the cause and the remedy.
bool library_load(const struct library *library, char *why_not, size_t size);
