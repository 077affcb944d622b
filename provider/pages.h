/* What this process has mapped at a range of addresses. No page is touched to find out. */
#pragma once

#include "softhca/command.h"

int pages_inspect(uint64_t address, uint64_t length_bytes, enum softhca_pages *found);
