#include "harness/test.h"
#include "observe/text.h"

static void assert_shown_as(const char *text, const char *expected)
{
	struct printable shown = printable(text);

	assert_string_equal(shown.text, expected);
}

static void harmless_text_is_unchanged(void **state)
{
	static const char text[] = "a %s \"b\" \xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80";

	assert_shown_as(text, text);
	assert_shown_as("", "");
}

static void what_could_steer_a_terminal_is_escaped(void **state)
{
	assert_shown_as("\x1b[2J\r\n\x7f", "\\x1b[2J\\x0d\\x0a\\x7f");
	assert_shown_as("\xc2\x9b", "\\xc2\\x9b");
	/* The override that makes text run from right to left. */
	assert_shown_as((char[]){ '\xe2', '\x80', '\xae', 0 }, "\\xe2\\x80\\xae");
}

static void invalid_utf8_is_escaped(void **state)
{
	assert_shown_as("\x80\xff", "\\x80\\xff");
	assert_shown_as("\xe2\x82", "\\xe2\\x82");		     /* cut short */
	assert_shown_as("\xc0\xaf", "\\xc0\\xaf");		     /* longer than it need be */
	assert_shown_as("\xed\xa0\x80", "\\xed\\xa0\\x80");	     /* a surrogate */
	assert_shown_as("\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"); /* beyond Unicode */
}

static void long_text_is_cut_between_characters(void **state)
{
	char text[3 * 200 + 1] = "";

	for (size_t i = 0; i + 1 < sizeof(text); i++)
		text[i] = "\xe2\x82\xac"[i % 3];

	struct printable shown = printable(text);
	size_t kept_bytes = strlen(shown.text) - strlen("...");
	assert_in_range(kept_bytes, 240, sizeof(shown.text) - sizeof("..."));
	assert_int_equal(kept_bytes % 3, 0);
	assert_memory_equal(shown.text, text, kept_bytes);
	assert_string_equal(shown.text + kept_bytes, "...");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(harmless_text_is_unchanged),
		cmocka_unit_test(what_could_steer_a_terminal_is_escaped),
		cmocka_unit_test(invalid_utf8_is_escaped),
		cmocka_unit_test(long_text_is_cut_between_characters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
