/* A progress line on standard error. It appears after one second, and only on a terminal. */
#ifndef STZ_TOOLS_CLI_TERMINAL_PROGRESS_H
#define STZ_TOOLS_CLI_TERMINAL_PROGRESS_H

#include "tools/report/selection.h"

/* Returns a callback that draws the line. `label`, such as "Reading", must outlive the callback. */
struct stz_progress_callback stz_progress_create_callback(const char *label);

/* Erases the line if it is visible. Call it before printing anything else. */
void stz_progress_clear_line(void);

#endif
