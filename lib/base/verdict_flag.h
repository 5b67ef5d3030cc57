/* How a caller asks for the verdict of lib/base/verdict.h. The setuid program needs no more. */
#pragma once

#define VERDICT_FLAG "--verdict-fd=3"
#define VERDICT_DESCRIPTOR 3
