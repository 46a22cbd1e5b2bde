#pragma once

// Symbols are hidden unless they carry this mark.
#define TALLY_API __attribute__((visibility("default")))
