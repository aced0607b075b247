/* Tidying up when a signal ends stint. */
#pragma once

/* Has `handler` run once for each of the usual signals that would end this process. It must raise
 * the signal again. One that is ignored or already handled is left so. */
void on_fatal_signals(void (*handler)(int number));
