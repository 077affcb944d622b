/* Every completion status and async event, in words. Each table is indexed by the value. */
#pragma once

#include "observe/findings.h"

#define GLOSSARY_STATUS_COUNT 24
#define GLOSSARY_EVENT_COUNT 20

extern const struct explanation glossary_statuses[GLOSSARY_STATUS_COUNT];
extern const struct explanation glossary_events[GLOSSARY_EVENT_COUNT];
