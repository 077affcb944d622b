/*
 * An input is a script: each choice that a target makes is drawn from its next bytes. Most bytes
 * choose what a correct peer or program would do, so that random ones reach deep states. Once the
 * input has ended, every draw is zero.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "harness/test.h"

/* Each target has one. It fails by CMocka's assertions, and leaves nothing behind. */
void fuzz(void);

bool input_has_more(void);

void draw_bytes(void *bytes, size_t size_bytes);

/* From 0 to `limit` - 1, or 0. */
uint32_t draw(uint32_t limit);

#define DRAW_FROM(array) ((array)[draw(ARRAY_SIZE(array))])

/* True for one byte in 32. */
bool rarely(void);

/* A little more or less, one bit flipped, or a value at which arithmetic overflows. */
uint64_t distort(uint64_t value);

static inline uint64_t mostly(uint64_t value)
{
	return rarely() ? distort(value) : value;
}

/* Distorts a word or two. */
void damage(void *bytes, size_t size_bytes);
