/* Receives file descriptors on a Unix socket in the abstract namespace, and matches mappings. */
#include "tools/record/loaded_files.h"

#include "native/debug_file_locator.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* Low, because descriptors in flight count against the sender's RLIMIT_NOFILE. */
    MAX_PENDING_CONNECTIONS = 128,
    RECEIVE_TIMEOUT_US = 200000, /* a target sends right after it connects */
};

void stz_loaded_files_init(struct stz_loaded_files *files, struct stz_shared_header *header)
{
    *files = (struct stz_loaded_files){
        .socket_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    if (files->socket_fd < 0)
        return;
    struct sockaddr_un address = {AF_UNIX};
    socklen_t size = sizeof address;
    /* With only a family, bind selects an unused abstract name. */
    files->is_listening =
        bind(files->socket_fd, (struct sockaddr *)&address, sizeof address.sun_family) == 0 &&
        listen(files->socket_fd, MAX_PENDING_CONNECTIONS) == 0 &&
        getsockname(files->socket_fd, (struct sockaddr *)&address, &size) == 0;
    if (!files->is_listening) {
        close(files->socket_fd);
        return;
    }
    header->file_socket_address = address;
    header->file_socket_address_size = size;
}

static size_t count_files(const struct stz_loaded_files *files)
{
    return STZ_MIN(files->received_count, STZ_MAX_LOADED_FILES);
}

static void close_file(struct stz_loaded_file *file)
{
    close(file->fd);
    free(file->path);
}

void stz_loaded_files_deinit(struct stz_loaded_files *files)
{
    if (files->is_listening)
        close(files->socket_fd);
    for (size_t i = 0; i < count_files(files); i++)
        close_file(&files->items[i]);
}

static struct stz_descriptor_path format_descriptor_path(int fd)
{
    struct stz_descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

static size_t get_undeleted_length(const char *path)
{
    const char *suffix = stz_path_find_deleted_suffix(path);
    return suffix ? (size_t)(suffix - path) : strlen(path);
}

/* Takes ownership of `fd` and returns true, unless `files` has it or it is not a regular file. */
static bool add_file(struct stz_loaded_files *files, int fd)
{
    struct stat status;
    char path[PATH_MAX] = "";
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        readlink(format_descriptor_path(fd).text, path, sizeof path - 1) < 0)
        return false;
    for (size_t i = 0; i < count_files(files); i++)
        if (files->items[i].device == status.st_dev && files->items[i].inode == status.st_ino)
            return false;
    char *path_copy = strndup(path, get_undeleted_length(path));
    if (!path_copy)
        return false;
    struct stz_loaded_file *file = &files->items[files->received_count % STZ_MAX_LOADED_FILES];
    if (files->received_count++ >= STZ_MAX_LOADED_FILES)
        close_file(file);
    *file = (struct stz_loaded_file){fd, status.st_dev, status.st_ino, path_copy};
    return true;
}

/* Returns the descriptor that is sent on `connection`, or -1. Ignores other users' processes. */
static int receive_descriptor(int connection)
{
    struct ucred peer;
    socklen_t peer_size = sizeof peer;
    struct timeval timeout = {.tv_usec = RECEIVE_TIMEOUT_US};
    struct stz_file_message message;
    int fd = -1;
    stz_file_message_init(&message, fd);
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0 &&
        peer.uid == geteuid() &&
        setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
        recvmsg(connection, &message.header, MSG_CMSG_CLOEXEC) > 0)
        memcpy(&fd, message.control + CMSG_LEN(0), sizeof fd);
    return fd;
}

void stz_loaded_files_receive_pending(struct stz_loaded_files *files)
{
    for (int i = 0; files->is_listening && i <= MAX_PENDING_CONNECTIONS; i++) {
        int connection = accept4(files->socket_fd, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0)
            return;
        int fd = receive_descriptor(connection);
        if (fd >= 0 && !add_file(files, fd))
            close(fd);
        close(connection);
    }
}

/* Returns whether `file` is deleted, and agrees with all that `mapping` says about its own file. */
static bool is_deleted_match(const struct stz_loaded_file *file,
                             const struct stz_event_mapping *mapping)
{
    size_t length = get_undeleted_length(mapping->path);
    struct stat status;
    if (strncmp(file->path, mapping->path, length) != 0 || file->path[length] ||
        fstat(file->fd, &status) != 0 || status.st_nlink)
        return false;
    if (!mapping->build_id_size)
        return !mapping->inode ||
               (mapping->inode == file->inode && mapping->device == file->device);
    STZ_SCOPED(stz_elf_file) elf = {0};
    struct stz_build_id build_id =
        stz_build_id_from_bytes(mapping->build_id, mapping->build_id_size);
    return stz_elf_file_open(format_descriptor_path(file->fd).text, STZ_ELF_LOAD_HEADERS, &elf) &&
           stz_build_id_matches(build_id.hex, &elf.build_id);
}

struct stz_descriptor_path stz_loaded_files_find_deleted(struct stz_loaded_files *files,
                                                         const struct stz_event_mapping *mapping)
{
    stz_loaded_files_receive_pending(files);
    struct stz_descriptor_path path = {""};
    for (size_t i = 0; i < count_files(files); i++) {
        if (!is_deleted_match(&files->items[i], mapping))
            continue;
        if (*path.text) /* several files had this path, and nothing tells them apart */
            return (struct stz_descriptor_path){""};
        path = format_descriptor_path(files->items[i].fd);
        if (mapping->build_id_size)
            break;
    }
    return path;
}
