/* The text of svg_script.js. */
#pragma once

extern const char svg_script[];
