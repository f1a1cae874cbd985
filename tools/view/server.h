/*
 * Serves a viewer over HTTP on the loopback interface: the page at /TOKEN/, and its endpoints at
 * /TOKEN/ENDPOINT?PARAMETERS. The random token excludes other users of the machine, and a check of
 * the Host header prevents DNS rebinding. The server never opens a file.
 */
#ifndef STZ_TOOLS_VIEW_SERVER_H
#define STZ_TOOLS_VIEW_SERVER_H

#include "tools/view/viewer.h"

struct stz_server;

/*
 * Starts serving `viewer` on `port`, or on any free port if it is 0, and stores the server in
 * `*result`. The server's thread has exclusive use of `viewer` until the server is destroyed. Fails
 * if libmicrohttpd cannot be loaded or the port cannot be bound.
 */
STZ_MUST_USE struct stz_error *stz_server_create(struct stz_viewer *viewer, uint16_t port,
                                                 struct stz_server **result);

/* Waits for the current request to complete, then stops and frees `server`, which may be NULL. */
void stz_server_destroy(struct stz_server *server);
STZ_DEFINE_AUTO(stz_server)

/* Returns the URL of the page, including the token. `server` owns the string. */
const char *stz_server_get_url(const struct stz_server *server);

#endif
