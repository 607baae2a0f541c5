// Prints the rows of the table in docs/settings.md.
#include "base/settings.h"

static void print_cell(const char *text)
{
    putchar(' ');
    for (; *text; text++) {
        if (*text == '|')
            fputs(", ", stdout);
        else
            putchar(*text);
    }
    fputs(" |", stdout);
}

int main(void)
{
    struct setting_description row;
    for (size_t i = 0; settings_describe(i, &row); i++) {
        printf("| `%s` |", row.name);
        print_cell(row.accepts);
        print_cell(*row.fallback ? row.fallback : "unset");
        print_cell(row.help);
        putchar('\n');
    }
    return 0;
}
