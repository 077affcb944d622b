/* --profile: which card each device is, and how the other options of the shape apply on top. */
#pragma once

#include "cli/options.h"

bool profile_options_parse(struct options *options, const char *value);

/* Has --link and --ports replace what a file said, and sets the shape's count of profiles. */
void profile_options_complete(struct options *options);
/* Once the devices have been counted: checks the profiles against that, and against --limit. */
bool profile_options_fit_shape(struct options *options);
