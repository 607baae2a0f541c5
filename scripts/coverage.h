// scripts/coverage puts this before every source file. gcov writes its counts in exit, which the
// fatal path skips, and each library and program has a copy of gcov that knows only its own.
#pragma once

// Declared by their symbols, as a system header must not come before the source's own macros.
void coverage_write_counts(void) __asm__("__gcov_dump");
int coverage_at_quick_exit(void (*handler)(void)) __asm__("at_quick_exit");
__attribute__((noreturn)) void coverage_quick_exit(int status) __asm__("quick_exit");
__attribute__((noreturn)) void coverage_real_abort(void) __asm__("abort");
void coverage_exit(int status) __asm__("coverage_exit");
void coverage_abort(void) __asm__("coverage_abort");

#pragma redefine_extname _exit coverage_exit
#pragma redefine_extname abort coverage_abort

#define COVERAGE_HOOK __attribute__((weak, visibility("hidden"), no_profile_instrument_function))

// A library that ends the job from its destructor has lost its handlers by then.
COVERAGE_HOOK void coverage_exit(int status)
{
    coverage_write_counts();
    coverage_quick_exit(status);
}

COVERAGE_HOOK void coverage_abort(void)
{
    coverage_write_counts();
    coverage_real_abort();
}

__attribute__((constructor, no_profile_instrument_function)) static void coverage_start(void)
{
    coverage_at_quick_exit(coverage_write_counts);
}
