// The environment variables. Each is one row of a table under settings/; its field, its parser, its
// help and the warning for a misspelt name all come from that row. Start-up loads them on the
// program's thread, and after that any thread reads `settings`.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/compiler.h"
#include "base/status.h"

// A row's default is text, parsed like a user's. If the default is "", an unset size is 0 and an
// unset text is NULL. A choice holds the index of its word, and defaults to the first. Times and
// their bounds are in seconds. So is a number typed with no unit, unless the variable's name ends
// in _US.
struct settings {
#define SETTING_FLAG(field, name, fallback, help) bool field;
#define SETTING_INTEGER(field, name, fallback, min, max, help) long field;
#define SETTING_SIZE(field, name, fallback, help) size_t field;
#define SETTING_TIME(field, name, fallback, min, max, help) double field;
#define SETTING_TEXT(field, name, fallback, help) const char *field;
#define SETTING_CHOICE(field, name, words, help) int field;
#include "base/settings/all.def"
};

extern HIDDEN struct settings settings;

// Reads the environment. A bad value makes the job fail, with the name of the variable.
enum status settings_load(const char *call);

struct setting_alias {
    const char *name, *alias;
};

// From now on, a variable that is not set is read under its alias. A NULL name ends the list.
void settings_use_aliases(const struct setting_alias *list);

// Warns of each FERRY_ variable that is no setting, with the nearest that is. Wire-up calls this
// on PE 0. Names that begin with FERRY_TEST_ are left to the tests.
void settings_warn_of_unknown_names(const char *call);

// The variable behind a field of `settings`.
const char *settings_name_of(const void *field);

struct setting_description {
    const char *name;
    char accepts[96];  // "0 or 1", "1 to 16", "a size", "auto|tcp"
    char fallback[32]; // the default as text; "" for none
    const char *value; // the environment's text, or NULL when unset; a secret reads "(hidden)"
    const char *help;
};

// Describes row `index`, counting from 0. Returns false past the last row.
bool settings_describe(size_t index, struct setting_description *description);

// Prints every row with its value and help.
void settings_print(FILE *stream);
