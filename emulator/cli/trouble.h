/* The options that look for trouble, or make it. Each parser says what is wrong with a value. */
#pragma once

#include "cli/options.h"

bool trouble_parse_check(struct options *options, const char *value);
bool trouble_parse_allow(struct options *options, const char *value);
bool trouble_parse_timeout(struct options *options, const char *value);
bool trouble_parse_fault(struct options *options, const char *value);
bool trouble_parse_fail_call(struct options *options, const char *value);
bool trouble_parse_shuffle(struct options *options, const char *value);
bool trouble_parse_lenient_arm(struct options *options, const char *value);
bool trouble_parse_seed(struct options *options, const char *value);
bool trouble_parse_device(struct options *options, const char *value);
bool trouble_parse_qp(struct options *options, const char *value);
bool trouble_parse_pid(struct options *options, const char *value);

/* Whether each device that a fault names is among the shape's. */
bool trouble_check_devices(const struct options *options);

extern const char *const trouble_check_names[SOFTHCA_CHECK_STRICT + 1];
