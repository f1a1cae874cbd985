/* The HTTP layer of the viewer: authorizes requests, and maps errors to status codes. */
#include "tools/view/server.h"

#include "tools/view/microhttpd_loader.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <sys/random.h>
#include <unistd.h>

/* Large enough for a `zoom` parameter that leads to the leaf of the deepest possible stack. */
#define MAX_REQUEST_SIZE ((size_t)2 << 20)
#define MAX_CONNECTIONS 64U
#define IDLE_TIMEOUT_SECONDS 60U

struct stz_server {
    struct stz_viewer *viewer;
    struct stz_mhd mhd;
    struct MHD_Daemon *daemon;
    const char *path_prefix; /* "/TOKEN/" */
    const char *url;
    struct stz_pool pool;
};

struct http_request {
    const struct stz_server *server;
    struct MHD_Connection *connection;
    struct stz_option_values options;
    struct stz_error *error; /* from the first invalid parameter */
};

/* The name and value of each header that is added to every response. */
static const char *const security_headers[][2] = {
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy", "frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
};

static enum MHD_Result send_response(const struct http_request *request, unsigned status,
                                     const char *content_type, const void *body, size_t size)
{
    const struct stz_mhd *mhd = &request->server->mhd;
    struct MHD_Response *response =
        mhd->create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    bool is_ok = mhd->add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    for (size_t i = 0; i < STZ_COUNT_OF(security_headers); i++)
        is_ok = is_ok &&
                mhd->add_response_header(response, security_headers[i][0], security_headers[i][1]);
    is_ok = is_ok && mhd->queue_response(request->connection, status, response);
    mhd->destroy_response(response);
    return is_ok ? MHD_YES : MHD_NO;
}

static enum MHD_Result send_text_response(const struct http_request *request, unsigned status,
                                          const char *text)
{
    return send_response(request, status, "text/plain; charset=utf-8", text, strlen(text));
}

/* Called by libmicrohttpd for each query parameter. Stops the iteration at the first error. */
static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                     const char *text)
{
    (void)kind;
    struct http_request *request = context;
    request->error = stz_viewer_parse_parameter(&request->options, name, text);
    return request->error ? MHD_NO : MHD_YES;
}

static struct stz_error *write_response_body(struct http_request *request,
                                             const char *endpoint_name,
                                             struct stz_memory_sink *body)
{
    const struct stz_server *server = request->server;
    server->mhd.get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, add_parameter,
                                      request);
    STZ_TRY(request->error);
    STZ_SCOPED(stz_output) output = {.sink = stz_sink_from_memory(body)};
    struct stz_json json = {.out = &output};
    STZ_TRY(
        stz_viewer_write_response(server->viewer, endpoint_name, &request->options, &json, NULL));
    return stz_output_flush(&output);
}

static enum MHD_Result handle_endpoint_request(struct http_request *request,
                                               const char *endpoint_name)
{
    STZ_SCOPED(stz_memory_sink) body = {0};
    STZ_AUTO(stz_error) *error = write_response_body(request, endpoint_name, &body);
    stz_option_values_deinit(&request->options);
    if (!error)
        return send_response(request, MHD_HTTP_OK, "application/json", body.bytes.items,
                             body.bytes.count);
    unsigned status = error->code == STZ_ERROR_ARGUMENT    ? MHD_HTTP_BAD_REQUEST
                      : error->code == STZ_ERROR_NOT_FOUND ? MHD_HTTP_NOT_FOUND
                                                           : MHD_HTTP_INTERNAL_SERVER_ERROR;
    return send_text_response(request, status, error->message);
}

/* Checks a Host header, which may be NULL. Any port is valid, since an SSH tunnel may change it. */
static bool is_loopback_host(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < STZ_COUNT_OF(names); i++) {
        if (strncasecmp(host, names[i], strlen(names[i])) != 0)
            continue;
        const char *port = host + strlen(names[i]);
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    }
    return false;
}

/* Compares in constant time, so that the response time does not disclose part of `secret`. */
static bool starts_with_secret(const char *path, const char *secret)
{
    size_t length = strlen(secret);
    if (strlen(path) < length)
        return false;
    volatile int difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= path[i] ^ secret[i];
    return !difference;
}

/* Called by libmicrohttpd for each request. `context` is the server. */
static enum MHD_Result handle_request(void *context, struct MHD_Connection *connection,
                                      const char *path, const char *method, const char *version,
                                      const char *upload, size_t *upload_size, void **state)
{
    (void)version, (void)upload, (void)upload_size, (void)state;
    const struct stz_server *server = context;
    struct http_request request = {server, connection};
    const char *host =
        server->mhd.lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    if (!is_loopback_host(host))
        return send_text_response(&request, MHD_HTTP_FORBIDDEN,
                                  "The Host header must be localhost, 127.0.0.1 or [::1].\n");
    if (!starts_with_secret(path, server->path_prefix))
        return send_text_response(
            &request, MHD_HTTP_FORBIDDEN,
            "Invalid token. Use the complete URL that sampletrie serve printed.\n");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0)
        return send_text_response(&request, MHD_HTTP_NOT_IMPLEMENTED,
                                  "Only the GET method is supported.\n");
    const char *endpoint_name = path + strlen(server->path_prefix);
    return *endpoint_name ? handle_endpoint_request(&request, endpoint_name)
                          : send_response(&request, MHD_HTTP_OK, "text/html; charset=utf-8",
                                          stz_viewer_page, strlen(stz_viewer_page));
}

/*
 * Creates the listening socket, and stores the port that was bound in `*port`. libmicrohttpd could
 * create it too, but would not report the reason for a failure.
 */
static struct stz_error *listen_on_loopback(uint16_t *port, int *listen_fd)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int reuse = 1;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse) != 0 ||
        bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0) {
        struct stz_error *error = stz_error_from_errno("cannot listen on port %u", *port);
        if (fd >= 0)
            close(fd);
        return error;
    }
    *port = ntohs(address.sin_port);
    *listen_fd = fd;
    return NULL;
}

static struct stz_error *generate_path_prefix(struct stz_server *server)
{
    uint64_t token[2];
    if (getrandom(token, sizeof token, 0) != sizeof token)
        return stz_error_from_errno("cannot generate a random token");
    server->path_prefix =
        stz_pool_format_string(&server->pool, "/%016" PRIx64 "%016" PRIx64 "/", token[0], token[1]);
    return stz_check_allocation(server->path_prefix);
}

struct stz_error *stz_server_create(struct stz_viewer *viewer, uint16_t port,
                                    struct stz_server **result)
{
    STZ_AUTO(stz_server) *server = STZ_CREATE_OWNER((struct stz_allocator){0}, struct stz_server);
    STZ_TRY(stz_check_allocation(server));
    server->viewer = viewer;
    STZ_TRY(stz_mhd_load_library(&server->mhd));
    STZ_TRY(generate_path_prefix(server));
    int listen_fd = -1;
    STZ_TRY(listen_on_loopback(&port, &listen_fd));
    /* A single thread handles all requests, because the viewer is not thread-safe. */
    server->daemon = server->mhd.start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, handle_request, server,
        MHD_OPTION_LISTEN_SOCKET, listen_fd, MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_SIZE,
        MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
        IDLE_TIMEOUT_SECONDS, MHD_OPTION_END);
    if (!server->daemon)
        return stz_error_create(STZ_ERROR_IO, "libmicrohttpd could not start");
    server->url =
        stz_pool_format_string(&server->pool, "http://127.0.0.1:%u%s", port, server->path_prefix);
    STZ_TRY(stz_check_allocation(server->url));
    *result = STZ_MOVE(server);
    return NULL;
}

void stz_server_destroy(struct stz_server *server)
{
    if (!server)
        return;
    if (server->daemon)
        server->mhd.stop_daemon(server->daemon);
    stz_pool_deinit(&server->pool);
}

const char *stz_server_get_url(const struct stz_server *server)
{
    return server->url;
}
