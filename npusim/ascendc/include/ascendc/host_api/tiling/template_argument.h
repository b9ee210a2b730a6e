// The vendor's build reads these to choose which instances of a kernel to compile. Here, `entry` names the instance.
#pragma once

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)
