/* Tells a tail call through a pointer from the jump of a switch or a computed goto. */
#pragma once

#include "probe/code/body.h"

/* `jump` is one of the body's steps, and a FLOW_COMPUTED_JUMP. */
bool computed_jump_leaves(const struct body *body, const struct step *jump);
