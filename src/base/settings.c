#include "base/settings.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/failure.h"
#include "base/log.h"
#include "base/parse.h"

#define NAME_BYTES 64

enum kind {
    FLAG,
    INTEGER,
    SIZE,
    TIME,
    TEXT,
    CHOICE
};

struct row {
    enum kind kind;
    void *field;
    const char *name;
    const char *fallback; // for a choice, its words
    const char *help;
    long min, max;
};

struct settings settings;

static const struct row rows[] = {
#define SETTING_FLAG(field, name, fallback, help)                                                  \
    {FLAG, &settings.field, name, fallback, help, 0, 0},
#define SETTING_INTEGER(field, name, fallback, min, max, help)                                     \
    {INTEGER, &settings.field, name, fallback, help, min, max},
#define SETTING_SIZE(field, name, fallback, help)                                                  \
    {SIZE, &settings.field, name, fallback, help, 0, 0},
#define SETTING_TIME(field, name, fallback, min, max, help)                                        \
    {TIME, &settings.field, name, fallback, help, min, max},
#define SETTING_TEXT(field, name, fallback, help)                                                  \
    {TEXT, &settings.field, name, fallback, help, 0, 0},
#define SETTING_CHOICE(field, name, words, help) {CHOICE, &settings.field, name, words, help, 0, 0},
#include "base/settings/all.def"
};

static bool begins_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_standard(const struct row *row)
{
    return begins_with(row->name, "SHMEM_");
}

static const struct setting_alias *aliases;

void settings_use_aliases(const struct setting_alias *list)
{
    aliases = list;
}

// The row's text in the environment, or NULL. `name` receives the spelling that was found.
static const char *look_up(const struct row *row, char name[NAME_BYTES])
{
    snprintf(name, NAME_BYTES, "%s", row->name);
    const char *text = getenv(name);
    for (const struct setting_alias *each = aliases; !text && each && each->name; each++)
        if (strcmp(each->name, row->name) == 0 && (text = getenv(each->alias)))
            snprintf(name, NAME_BYTES, "%s", each->alias);
    if (text || !is_standard(row))
        return text;
    snprintf(name, NAME_BYTES, "SMA_%s", row->name + strlen("SHMEM_"));
    return getenv(name);
}

static bool counts_microseconds(const struct row *row)
{
    return strcmp(strrchr(row->name, '_'), "_US") == 0;
}

static bool parse_bounded_time(const struct row *row, const char *text)
{
    double seconds = 0;
    if (!parse_time(text, counts_microseconds(row) ? 1e-6 : 1, &seconds) ||
        seconds < (double)row->min || seconds > (double)row->max)
        return false;
    *(double *)row->field = seconds;
    return true;
}

static bool parse(const struct row *row, const char *text)
{
    switch (row->kind) {
    case FLAG:
        return parse_flag(text, row->field);
    case INTEGER:
        return parse_integer(text, row->min, row->max, row->field);
    case SIZE:
        return parse_size(text, row->field);
    case TIME:
        return parse_bounded_time(row, text);
    case CHOICE:
        return parse_choice(text, row->fallback, row->field);
    case TEXT:
        *(const char **)row->field = text;
        return true;
    }
    return false;
}

static void describe_values(const struct row *row, char *text, size_t size)
{
    static const char *const descriptions[] = {[FLAG] = "0 or 1",
                                               [SIZE] = "a size such as 512M or 1.5G",
                                               [TIME] = "a time such as 30, 0.5s or 2m",
                                               [TEXT] = "text"};
    if (row->kind == INTEGER)
        snprintf(text, size, "%ld to %ld", row->min, row->max);
    else if (row->kind == TIME && row->max < LONGEST_TIME)
        snprintf(text, size, "a time from %lds to %lds%s", row->min, row->max,
                 counts_microseconds(row) ? ", where a bare number counts microseconds" : "");
    else
        snprintf(text, size, "%s", row->kind == CHOICE ? row->fallback : descriptions[row->kind]);
}

static enum status load(const char *call, const struct row *row)
{
    if (row->kind != CHOICE && *row->fallback)
        parse(row, row->fallback);
    char name[NAME_BYTES];
    const char *text = look_up(row, name);
    if (!text)
        return STATUS_OK;
    if (row->kind == FLAG && is_standard(row)) {
        // The standard turns these on with any value. Only one such as 0 or "no" leaves them off.
        *(bool *)row->field = true;
        parse(row, text);
    } else if (!parse_is_blank(text) && !parse(row, text)) {
        char accepts[96];
        describe_values(row, accepts, sizeof accepts);
        return job_fail(STATUS_INVALID, call, "%s is \"%s\", which is not valid; it takes %s", name,
                        text, accepts);
    }
    return STATUS_OK;
}

enum status settings_load(const char *call)
{
    settings = (struct settings){0};
    enum status status = STATUS_OK;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        status = load(call, &rows[i]) ?: status;
    return status;
}

const char *settings_name_of(const void *field)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].field == field)
            return rows[i].name;
    return NULL;
}

// The Levenshtein distance between two names, ignoring case.
static size_t edit_distance(const char *typed, const char *name)
{
    size_t length = strnlen(name, NAME_BYTES - 1);
    size_t costs[NAME_BYTES];
    for (size_t j = 0; j <= length; j++)
        costs[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = costs[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replace = diagonal + (parse_lower_case(*typed) != parse_lower_case(name[j - 1]));
            diagonal = costs[j];
            costs[j] = min_size(replace, min_size(costs[j], costs[j - 1]) + 1);
        }
    }
    return costs[length];
}

// Compares what follows the prefixes, so that FERRY_DEBUG finds SHMEM_DEBUG.
static const char *nearest_name(const char *typed)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (strcmp(typed, rows[i].name) == 0)
            return rows[i].name;
        size_t distance = edit_distance(typed + strlen("FERRY_"), strchr(rows[i].name, '_') + 1);
        if (distance < least) {
            least = distance;
            nearest = rows[i].name;
        }
    }
    return nearest;
}

void settings_warn_of_unknown_names(const char *call)
{
    for (char **entry = environ; entry && *entry; entry++) {
        if (!begins_with(*entry, "FERRY_") || begins_with(*entry, "FERRY_TEST_"))
            continue;
        char typed[NAME_BYTES];
        snprintf(typed, sizeof typed, "%.*s", (int)strcspn(*entry, "="), *entry);
        const char *nearest = nearest_name(typed);
        if (strcmp(typed, nearest) != 0)
            log_notice(call, "%s is not a setting and is ignored; did you mean %s?", typed,
                       nearest);
    }
}

bool settings_describe(size_t index, struct setting_description *description)
{
    if (index >= COUNT_OF(rows))
        return false;
    const struct row *row = &rows[index];
    char name[NAME_BYTES];
    description->name = row->name;
    description->help = row->help;
    description->value = look_up(row, name);
    if (description->value && row->field == &settings.unique_id)
        description->value = "(hidden)";
    describe_values(row, description->accepts, sizeof description->accepts);
    snprintf(description->fallback, sizeof description->fallback, "%.*s",
             (int)strcspn(row->fallback, "|"), row->fallback);
    return true;
}

void settings_print(FILE *stream)
{
    struct setting_description row;
    for (size_t i = 0; settings_describe(i, &row); i++) {
        if (row.value)
            fprintf(stream, "%s=%s", row.name, row.value);
        else
            fprintf(stream, "%s is not set", row.name);
        fprintf(stream, " (%s%s%s)\n    %s\n", row.accepts, *row.fallback ? "; default " : "",
                row.fallback, row.help);
    }
}
