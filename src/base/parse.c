#include "base/parse.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

#define SPACES " \t\r\n"
#define DIGITS "0123456789"

// Beyond these a size is no longer exact in a double, and a time overflows 64 bits of nanoseconds.
#define MAX_BYTES 0x1p53
#define MAX_SECONDS 1e9

struct unit {
    const char *words;
    double factor;
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, SPACES);
}

bool parse_is_blank(const char *text)
{
    return *skip_spaces(text) == '\0';
}

static int lower_case(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool is_word(const char *text, const char *word, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (lower_case(text[i]) != lower_case(word[i]))
            return false;
    return parse_is_blank(text + length);
}

bool parse_choice(const char *text, const char *words, int *index)
{
    text = skip_spaces(text);
    for (int i = 0;; i++) {
        size_t length = strcspn(words, "|");
        if (is_word(text, words, length)) {
            *index = i;
            return true;
        }
        if (!words[length])
            return false;
        words += length + 1;
    }
}

bool parse_flag(const char *text, bool *flag)
{
    int index = 0;
    if (!parse_choice(text, "0|1|no|yes|n|y|false|true|off|on", &index))
        return false;
    *flag = index % 2;
    return true;
}

bool parse_integer(const char *text, long min, long max, long *integer)
{
    text = skip_spaces(text);
    int base = text[0] == '0' && lower_case(text[1]) == 'x' ? 16 : 10;
    char *end = NULL;
    errno = 0;
    long value = strtol(text, &end, base);
    if (errno || end == text || !parse_is_blank(end) || value < min || value > max)
        return false;
    *integer = value;
    return true;
}

// Reads a decimal number that is not negative. Returns what follows it, or NULL.
static const char *read_number(const char *text, double *number)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return NULL;
    char *end = NULL;
    *number = strtod_l(text, &end, plain);
    freelocale(plain);
    // strtod also takes hexadecimal, "inf" and "nan".
    bool decimal = strspn(text, DIGITS ".eE+-") >= (size_t)(end - text);
    return end != text && decimal && *text != '-' ? end : NULL;
}

static bool parse_quantity(const char *text, const struct unit *units, size_t n_units, double max,
                           double *quantity)
{
    double number = 0;
    const char *suffix = read_number(skip_spaces(text), &number);
    int ignored = 0;
    for (size_t i = 0; suffix && i < n_units; i++) {
        if (parse_choice(suffix, units[i].words, &ignored) && number * units[i].factor <= max) {
            *quantity = number * units[i].factor;
            return true;
        }
    }
    return false;
}

bool parse_size(const char *text, size_t *bytes)
{
    static const struct unit units[] = {{"|b|byte|bytes", 1},
                                        {"k|kb|ki|kib", 0x1p10},
                                        {"m|mb|mi|mib", 0x1p20},
                                        {"g|gb|gi|gib", 0x1p30},
                                        {"t|tb|ti|tib", 0x1p40}};
    double quantity = 0;
    if (!parse_quantity(text, units, COUNT_OF(units), MAX_BYTES, &quantity))
        return false;
    *bytes = (size_t)ceil(quantity);
    return true;
}

bool parse_seconds(const char *text, double *seconds)
{
    static const struct unit units[] = {{"|s|sec|secs|second|seconds", 1},
                                        {"ms", 1e-3},
                                        {"m|min|mins|minute|minutes", 60},
                                        {"h|hour|hours", 3600}};
    return parse_quantity(text, units, COUNT_OF(units), MAX_SECONDS, seconds);
}
