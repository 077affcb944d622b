/*
 * Whether the libibverbs that a program has loaded is one that the provider was built for.
 *
 * libibverbs goes by the number of its private ABI alone. With another number it finds no provider
 * and lists no device. And the layouts have changed under one number, where it would call the wrong
 * operations. The provider may never be loaded, so this is part of the preload library.
 */
#pragma once

#include <stdbool.h>

/* Says why not on stderr, once. `caller` is an address in the code that asks for the devices. */
bool abi_release_fits(const void *caller);
