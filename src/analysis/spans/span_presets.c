#include "analysis/spans/span_presets.h"

#include "analysis/spans/lock_names.h"

const struct preset span_presets[PRESET_COUNT] = {
#define PRESET(name, flag, help, ...) [PRESET_##name] = {.title = flag, __VA_ARGS__},
#include "analysis/spans/presets.def"
#undef PRESET
};
