/*
 * Whether a program will load softhca's libraries. That takes the dynamic loader that softhca has
 * itself, and one which heeds LD_PRELOAD, as it doesn't when a program gains privileges.
 */
#pragma once

/* `name` is looked up as execvp() does. Says nothing about a program that can't be run at all. */
void executable_warn_if_unservable(const char *name);
