/* Text that came from a user or a program, made safe to show on a terminal. */
#pragma once

struct printable {
	char text[256];
};

/* Writes control characters and invalid UTF-8 as \xNN, and shortens what doesn't fit. */
struct printable printable(const char *text);
