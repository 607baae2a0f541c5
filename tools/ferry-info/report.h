// Writes one report to standard output, as indented text or as JSON. All parts of ferry-info call
// it, on the main thread.
#pragma once

#include <stdbool.h>

#include "base/compiler.h"

void report_begin(bool json);
bool report_is_json(void);
// Returns false if the output could not be written.
bool report_end(void);

// A group holds named values. A list holds groups without a name, whose first value is their title.
void report_group(const char *name);
void report_list(const char *name);
void report_close(void);

// For a list that is a table. In JSON a row is a group on one line, and in text a line as given.
void report_row(void);
void report_line(const char *format, ...) PRINTF_LIKE(1);

// A NULL value is null in JSON, and left out of text. In JSON a list may hold values without a
// name.
void report_text(const char *name, const char *value);
void report_flag(const char *name, bool value);
void report_number(const char *name, unsigned long long value);
// Text shows it with a unit.
void report_bytes(const char *name, unsigned long long value);
// Null in JSON.
void report_unlimited(const char *name);
