/* cmocka, after the project's own headers, whose fail() it would redefine. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#undef fail
#include <cmocka.h>

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

/* Compares and frees. */
static inline void assert_owned_string(char *got, const char *wanted)
{
    assert_string_equal(got ? got : "(null)", wanted);
    g_free(got);
}
