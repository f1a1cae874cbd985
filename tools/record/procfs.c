/* Parses the files of proc(5). See procfs.h. */
#include "tools/record/procfs.h"

#include "native/kallsyms.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/sysmacros.h>

enum { PATH_SIZE = 128, LINE_SIZE = PATH_MAX + 256 };

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}
#define AUTO_FILE __attribute__((cleanup(close_file))) FILE

static FILE *open_thread_file(struct stz_perf_thread_id id, const char *name)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/task/%" PRIu32 "/%s", id.pid, id.tid, name);
    return fopen(path, "re");
}

struct stz_error *stz_procfs_list_threads(struct stz_pool *pool, uint32_t pid, stz_u32_vector *tids)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/task", pid);
    DIR *directory = opendir(path);
    if (!directory)
        return stz_error_from_errno("cannot attach to process %" PRIu32 ": %s", pid, path);
    struct stz_error *error = NULL;
    for (struct dirent *entry; !error && (entry = readdir(directory));)
        if (*entry->d_name != '.')
            error = STZ_PUSH(pool, tids, (uint32_t)strtoul(entry->d_name, NULL, 10));
    closedir(directory);
    return error;
}

bool stz_procfs_read_thread(struct stz_perf_thread_id id, struct stz_procfs_thread *thread)
{
    AUTO_FILE *file = open_thread_file(id, "stat");
    char text[LINE_SIZE] = ""; /* "TID (NAME) STATE ...", where the name may contain anything */
    if (!file || !fread(text, 1, sizeof text - 1, file))
        return false;
    const char *name = strchr(text, '('), *name_end = strrchr(text, ')');
    if (!name || !name_end || strchr("ZX", name_end[2]))
        return false;
    snprintf(thread->name, sizeof thread->name, "%.*s", (int)(name_end - name - 1), name + 1);
    thread->is_blocked = name_end[2] != 'R';
    return true;
}

/* Parses "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". Returns whether it is executable.
 */
static bool parse_mapping(char *line, struct stz_perf_mapping_event *event)
{
    line[strcspn(line, "\n")] = '\0';
    *event = (struct stz_perf_mapping_event){.mapping.address = strtoull(line, &line, 16)};
    event->mapping.size = strtoull(line + 1, &line, 16) - event->mapping.address;
    if (strlen(line) < strlen(" rwxp") || line[strlen(" rw")] != 'x')
        return false;
    event->mapping.offset = strtoull(line + strlen(" rwxp"), &line, 16);
    unsigned major_number = (unsigned)strtoul(line, &line, 16);
    unsigned minor_number = (unsigned)strtoul(line + 1, &line, 16);
    event->identity.device = makedev(major_number, minor_number);
    event->identity.inode = strtoull(line, &line, 10);
    event->path = line + strspn(line, " ");
    return strcmp(event->path, "[vsyscall]") != 0;
}

struct stz_error *stz_procfs_add_process_mappings(struct stz_perf_tasks *tasks,
                                                  struct stz_perf_thread_id id)
{
    AUTO_FILE *file = open_thread_file(id, "maps");
    if (!file)
        return stz_error_from_errno("cannot read the mappings of process %" PRIu32, id.pid);
    for (char line[LINE_SIZE]; fgets(line, sizeof line, file);) {
        struct stz_perf_mapping_event event;
        if (parse_mapping(line, &event))
            STZ_TRY(stz_perf_tasks_add_mapping(tasks, id.pid, &event, 0));
    }
    return NULL;
}

/* Returns the address of the kernel's _text, or 0 if it is hidden. */
static uint64_t find_kernel_text(void)
{
    AUTO_FILE *file = fopen("/proc/kallsyms", "re");
    for (char line[LINE_SIZE]; file && fgets(line, sizeof line, file);)
        if (strstr(line, " _text\n"))
            return strtoull(line, NULL, 16);
    return 0;
}

struct stz_error *stz_procfs_add_kernel_mappings(struct stz_perf_tasks *tasks)
{
    uint64_t text_address = find_kernel_text();
    /* Finding the image's end would cost a pass over all symbols. The modules replace their parts.
     */
    struct stz_perf_mapping_event event = {
        {text_address, UINT64_MAX - text_address, .offset = text_address},
        STZ_PERF_KERNEL_NAME "_text",
        stz_kernel_read_build_id("/sys/kernel/notes"),
    };
    STZ_TRY(stz_perf_tasks_add_mapping(tasks, STZ_PERF_KERNEL_PID, &event, 0));
    AUTO_FILE *file = fopen("/proc/modules", "re");
    /* A line is "NAME SIZE USERS DEPENDENCIES STATE ADDRESS". */
    for (char line[LINE_SIZE]; file && fgets(line, sizeof line, file);) {
        const char *address = strstr(line, " 0x");
        int name_length = (int)strcspn(line, " ");
        char name[PATH_SIZE], notes_path[PATH_SIZE];
        snprintf(name, sizeof name, "[%.*s]", name_length, line);
        snprintf(notes_path, sizeof notes_path, "/sys/module/%.*s/notes/.note.gnu.build-id",
                 name_length, line);
        event = (struct stz_perf_mapping_event){
            {address ? strtoull(address, NULL, 16) : 0, strtoull(line + name_length, NULL, 10)},
            name,
            stz_kernel_read_build_id(notes_path),
        };
        STZ_TRY(stz_perf_tasks_add_mapping(tasks, STZ_PERF_KERNEL_PID, &event, 0));
    }
    return NULL;
}

uint16_t stz_procfs_read_max_stack(void)
{
    AUTO_FILE *file = fopen("/proc/sys/kernel/perf_event_max_stack", "re");
    char line[LINE_SIZE];
    unsigned long depth = file && fgets(line, sizeof line, file) ? strtoul(line, NULL, 10) : 0;
    return (uint16_t)STZ_MIN(depth, UINT16_MAX);
}
