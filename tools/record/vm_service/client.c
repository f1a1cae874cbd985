/* Implements the client with libcurl's multi interface, which also reuses its connections. */
#include "tools/record/vm_service/client.h"

#include "convert/io/spool.h"
#include "tools/record/vm_service/curl_loader.h"
#include "util/clock.h"

#include <errno.h>
#include <sampletrie/limits.h>
#include <string.h>
#include <unistd.h>

#define EXPECTED_URL "expected the URL that the VM prints, such as http://127.0.0.1:8181/TOKEN=/"

enum { HTTP_OK = 200, HTTP_REDIRECTION_CLASS = 3, HTTP_FORBIDDEN = 403 };
/* A shorter path segment is no token, and masking it would corrupt ordinary words. */
enum { MIN_TOKEN_LENGTH = 8 };

struct stz_vm_client {
    struct stz_pool pool;
    struct stz_curl curl;
    bool is_curl_initialized;
    CURLM *multi;
    const char *base_url; /* ends with a slash */
    const char *origin, *path;
};

/* ---- The URL ---- */

/* Returns a copy of `part` of `url`, or NULL if it is absent or out of memory. */
static const char *copy_url_part(struct stz_vm_client *client, CURLU *url, CURLUPart part,
                                 unsigned flags)
{
    char *text = NULL;
    if (client->curl.url_get(url, part, &text, flags) != CURLUE_OK)
        return NULL;
    const char *copy = stz_pool_duplicate_string(&client->pool, text);
    client->curl.free(text);
    return copy;
}

static struct stz_error *parse_url(struct stz_vm_client *client, CURLU *url, const char *text)
{
    if (client->curl.url_set(url, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK)
        return stz_error_create(STZ_ERROR_ARGUMENT, "--vm-service is not a URL: " EXPECTED_URL);
    const char *scheme = copy_url_part(client, url, CURLUPART_SCHEME, 0);
    STZ_TRY(stz_check_allocation(scheme));
    if (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0)
        return stz_error_create(
            STZ_ERROR_ARGUMENT,
            "--vm-service has the scheme '%s', not http or https: " EXPECTED_URL, scheme);
    if (strpbrk(text, "?#"))
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "--vm-service has a query or a fragment: " EXPECTED_URL);
    const char *host = copy_url_part(client, url, CURLUPART_HOST, 0);
    const char *port = copy_url_part(client, url, CURLUPART_PORT, CURLU_DEFAULT_PORT);
    client->path = copy_url_part(client, url, CURLUPART_PATH, 0);
    if (!host || !port || !client->path)
        return stz_error_get_out_of_memory();
    client->origin = stz_pool_format_string(&client->pool, "%s://%s:%s", scheme, host, port);
    STZ_TRY(stz_check_allocation(client->origin));
    client->base_url = stz_pool_format_string(&client->pool, "%s%s", text,
                                              text[strlen(text) - 1] == '/' ? "" : "/");
    return stz_check_allocation(client->base_url);
}

struct stz_error *stz_vm_client_create(const char *url, struct stz_vm_client **client)
{
    struct stz_vm_client *new_client =
        STZ_CREATE_OWNER((struct stz_allocator){0}, struct stz_vm_client);
    STZ_TRY(stz_check_allocation(*client = new_client));
    struct stz_curl *curl = &new_client->curl;
    STZ_TRY(stz_curl_load_library(curl));
    CURLcode code = curl->global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK)
        return stz_error_create(STZ_ERROR_IO, "libcurl: %s", curl->easy_strerror(code));
    new_client->is_curl_initialized = true;
    STZ_TRY(stz_check_allocation(new_client->multi = curl->multi_init()));

    CURLU *parser = curl->url();
    STZ_TRY(stz_check_allocation(parser));
    struct stz_error *error = parse_url(new_client, parser, url);
    curl->url_cleanup(parser);
    return error;
}

void stz_vm_client_destroy(struct stz_vm_client *client)
{
    if (!client)
        return;
    if (client->multi)
        client->curl.multi_cleanup(client->multi);
    if (client->is_curl_initialized)
        client->curl.global_cleanup();
    stz_pool_deinit(&client->pool);
}

const char *stz_vm_client_get_origin(const struct stz_vm_client *client)
{
    return client->origin;
}

struct stz_error *stz_vm_client_redact_error(const struct stz_vm_client *client,
                                             struct stz_error *error)
{
    if (!error)
        return NULL;
    STZ_AUTO(stz_error) *original = error;
    STZ_SCOPED(stz_pool) pool = {0};
    char *message = stz_pool_duplicate_string(&pool, original->message);
    STZ_TRY(stz_check_allocation(message));
    /* A server may escape the padding of the token, so the padding is not matched. */
    for (const char *segment = client->path; *segment; segment += strspn(segment, "/=%")) {
        size_t length = strcspn(segment, "/=%");
        char *match;
        while (length >= MIN_TOKEN_LENGTH && strspn(segment, "*") < length &&
               (match = memmem(message, strlen(message), segment, length)))
            memset(match, '*', length);
        segment += length;
    }
    return stz_error_create(original->code, "%s", message);
}

/* ---- Requests ---- */

static size_t write_body(char *bytes, size_t item_size, size_t item_count, void *context)
{
    struct stz_vm_request *request = context;
    size_t size = item_size * item_count;
    struct stz_sink sink = stz_sink_from_fd(request->fd);
    request->size += size;
    request->error =
        request->size > STZ_MAX_VM_RESPONSE_SIZE
            ? stz_error_from_limit("the size of a response", STZ_MAX_VM_RESPONSE_SIZE)
            : stz_error_add_context(sink.write(sink.context, bytes, size), "temporary file");
    return request->error ? 0 : size;
}

static struct stz_error *configure_request(struct stz_vm_request *request, const char *url,
                                           int64_t timeout_ns)
{
    __typeof__(curl_easy_setopt) *set_option = request->client->curl.easy_setopt;
    CURL *handle = request->handle;
    /* An empty proxy overrides the environment. */
    if (set_option(handle, CURLOPT_URL, url) || set_option(handle, CURLOPT_PROXY, "") ||
        set_option(handle, CURLOPT_FOLLOWLOCATION, 0L) ||
        set_option(handle, CURLOPT_TIMEOUT_MS, (long)(timeout_ns / STZ_NS_PER_MS)) ||
        set_option(handle, CURLOPT_WRITEFUNCTION, write_body) ||
        set_option(handle, CURLOPT_WRITEDATA, request) ||
        set_option(handle, CURLOPT_PRIVATE, request))
        return stz_error_create(STZ_ERROR_UNSUPPORTED, "libcurl rejected an option of a request");
    return NULL;
}

static struct stz_error *check_multi_code(const struct stz_vm_client *client, CURLMcode code)
{
    return code == CURLM_OK
               ? NULL
               : stz_error_create(STZ_ERROR_IO, "libcurl: %s", client->curl.multi_strerror(code));
}

struct stz_error *stz_vm_client_start_request(struct stz_vm_client *client, const char *call,
                                              int64_t timeout_ns, struct stz_vm_request **request)
{
    struct stz_vm_request *new_request =
        STZ_CREATE_OWNER((struct stz_allocator){0}, struct stz_vm_request);
    STZ_TRY(stz_check_allocation(*request = new_request));
    struct stz_pool *pool = &new_request->pool;
    new_request->client = client;
    new_request->fd = -1;
    STZ_TRY(stz_spool_open_unlinked_file(pool, &(const char *){0}, &new_request->fd));
    new_request->path = stz_pool_format_string(pool, "/proc/self/fd/%d", new_request->fd);
    const char *url = stz_pool_format_string(pool, "%s%s", client->base_url, call);
    new_request->handle = client->curl.easy_init();
    if (!new_request->path || !url || !new_request->handle)
        return stz_error_get_out_of_memory();
    STZ_TRY(configure_request(new_request, url, timeout_ns));
    return check_multi_code(client,
                            client->curl.multi_add_handle(client->multi, new_request->handle));
}

/* Omits libcurl's detailed message and the body of the response, which can contain the URL. */
static struct stz_error *check_transfer(const struct stz_vm_request *request, CURLcode code)
{
    const struct stz_curl *curl = &request->client->curl;
    long status = 0, error_number = 0;
    curl->easy_getinfo(request->handle, CURLINFO_RESPONSE_CODE, &status);
    curl->easy_getinfo(request->handle, CURLINFO_OS_ERRNO, &error_number);
    errno = (int)error_number;
    if (code != CURLE_OK)
        return error_number ? stz_error_from_errno("%s", curl->easy_strerror(code))
                            : stz_error_create(STZ_ERROR_IO, "%s", curl->easy_strerror(code));
    if (status == HTTP_OK)
        return NULL;
    const char *hint = "";
    if (status == HTTP_FORBIDDEN)
        hint = "; the URL must end with the authentication token of this run of the VM";
    else if (status / 100 == HTTP_REDIRECTION_CLASS)
        hint = "; redirects are not followed, so pass the URL that dart or flutter printed last";
    return stz_error_create(STZ_ERROR_IO, "the HTTP status is %ld, expected %d%s", status, HTTP_OK,
                            hint);
}

struct stz_error *stz_vm_client_run_requests(struct stz_vm_client *client, int wakeup_fd,
                                             int64_t timeout_ns)
{
    const struct stz_curl *curl = &client->curl;
    struct curl_waitfd wakeup = {.fd = wakeup_fd, .events = CURL_WAIT_POLLIN};
    STZ_TRY(check_multi_code(client, curl->multi_poll(client->multi, &wakeup, wakeup_fd >= 0,
                                                      (int)(timeout_ns / STZ_NS_PER_MS), NULL)));
    STZ_TRY(check_multi_code(client, curl->multi_perform(client->multi, &(int){0})));
    for (const CURLMsg *message; (message = curl->multi_info_read(client->multi, &(int){0}));) {
        char *context = NULL;
        curl->easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &context);
        struct stz_vm_request *request = (void *)context;
        request->is_complete = true;
        if (!request->error)
            request->error = check_transfer(request, message->data.result);
    }
    return NULL;
}

struct stz_error *stz_vm_request_take_error(struct stz_vm_request *request)
{
    return STZ_MOVE(request->error);
}

void stz_vm_request_destroy(struct stz_vm_request *request)
{
    if (!request)
        return;
    if (request->handle) {
        request->client->curl.multi_remove_handle(request->client->multi, request->handle);
        request->client->curl.easy_cleanup(request->handle);
    }
    if (request->fd >= 0)
        close(request->fd);
    stz_error_destroy(request->error);
    stz_pool_deinit(&request->pool);
}
