/* The files of page/, joined by embed.py. The recording goes between the two halves. */
#pragma once

extern const char web_page_start[], web_page_end[];
