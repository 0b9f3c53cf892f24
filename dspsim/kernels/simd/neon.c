/* For Arm CPUs without the dot-product instructions. */
#ifdef __aarch64__
#define TABLE isa_neon
#define TARGET
#include "neon.h"
#include "table.h"
#endif
