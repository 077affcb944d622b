#!/bin/sh
# Usage: on_own_fabric.sh SOFTHCA PROGRAM [ARG...]
# Runs a test that ends its emulator and starts others in its place: see fixture/emulator.h.
export TEST_SOFTHCA="$1" TEST_FABRIC="test-$$"
shift
exec "$TEST_SOFTHCA" run --fabric "$TEST_FABRIC" -- "$@"
