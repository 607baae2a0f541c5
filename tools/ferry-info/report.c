#include "report.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define VALUE_COLUMN 26

struct level {
    bool is_list;
    bool is_item; // of a list
    bool is_row;  // or inside one
    int members;
};

static bool as_json;
static struct level levels[8];
static int depth;

// The length of the UTF-8 sequence of several bytes at `text`, or 0 if there is none.
static size_t sequence_length(const unsigned char *text)
{
    size_t length = text[0] > 0xf4 ? 0 : text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    for (size_t i = 1; i < length; i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    return text[0] < 0xc2 ? 0 : length;
}

// Values come from the environment too, so they may hold any byte.
static void print_json_string(const char *text)
{
    putchar('"');
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        size_t length = sequence_length(at);
        if (length)
            at += fwrite(at, length, 1, stdout) ? length - 1 : 0;
        else if (*at == '"' || *at == '\\')
            printf("\\%c", *at);
        else if (*at < ' ' || *at > '~')
            printf("\\u%04x", *at);
        else
            putchar(*at);
    }
    putchar('"');
}

static void begin_json_member(const char *name)
{
    bool is_first = levels[depth].members++ == 0;
    if (levels[depth].is_row)
        fputs(is_first ? "" : ", ", stdout);
    else
        printf("%s\n%*s", is_first ? "" : ",", 2 * depth + 2, "");
    if (name)
        printf("\"%s\": ", name);
}

static int print_words(const char *name)
{
    int width = printf("%*s", 2 * depth, "");
    for (; *name; name++, width++)
        putchar(*name == '_' ? ' ' : *name);
    return width;
}

static void print_value(const char *name, const char *json, const char *text)
{
    if (as_json) {
        begin_json_member(name);
        if (json)
            fputs(json, stdout);
        else
            print_json_string(text);
    } else if (text && levels[depth].members++ == 0 && levels[depth].is_item) {
        printf("%*s%s\n", 2 * depth - 2, "", text);
    } else if (text) {
        int width = print_words(name);
        printf("%*s %s\n", width < VALUE_COLUMN ? VALUE_COLUMN - width : 0, "", text);
    }
}

static void open_level(const char *name, bool is_list)
{
    assert(depth + 1 < (int)COUNT_OF(levels));
    if (as_json) {
        begin_json_member(name);
        putchar(is_list ? '[' : '{');
    } else {
        if (levels[depth].members++ && depth == 0)
            putchar('\n');
        if (name) {
            print_words(name);
            puts(":");
        }
    }
    bool is_row = levels[depth].is_row;
    levels[++depth] = (struct level){.is_list = is_list, .is_item = !name, .is_row = is_row};
}

void report_begin(bool json)
{
    as_json = json;
    if (json)
        putchar('{');
}

bool report_is_json(void)
{
    return as_json;
}

bool report_end(void)
{
    assert(depth == 0);
    if (as_json)
        puts("\n}");
    return fflush(stdout) == 0 && !ferror(stdout);
}

void report_group(const char *name)
{
    open_level(name, false);
}

void report_list(const char *name)
{
    open_level(name, true);
}

void report_row(void)
{
    assert(as_json);
    report_group(NULL);
    levels[depth].is_row = true;
}

void report_line(const char *format, ...)
{
    assert(!as_json);
    levels[depth].members++;
    printf("%*s", 2 * depth, "");
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

void report_close(void)
{
    assert(depth > 0);
    const struct level *level = &levels[depth];
    if (as_json && level->members && !level->is_row)
        printf("\n%*s", 2 * depth, "");
    if (as_json)
        putchar(level->is_list ? ']' : '}');
    else if (!level->members)
        printf("%*snone\n", 2 * depth, "");
    depth--;
}

void report_text(const char *name, const char *value)
{
    print_value(name, value ? NULL : "null", value);
}

void report_flag(const char *name, bool value)
{
    print_value(name, value ? "true" : "false", value ? "yes" : "no");
}

void report_number(const char *name, unsigned long long value)
{
    char text[24];
    snprintf(text, sizeof text, "%llu", value);
    print_value(name, text, text);
}

void report_bytes(const char *name, unsigned long long value)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double scaled = (double)value;
    size_t unit = 0;
    for (; scaled >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        scaled /= 1024;
    char exact[24];
    char text[32];
    snprintf(exact, sizeof exact, "%llu", value);
    snprintf(text, sizeof text, "%.4g %s", scaled, units[unit]);
    print_value(name, exact, text);
}

void report_unlimited(const char *name)
{
    print_value(name, "null", "unlimited");
}
