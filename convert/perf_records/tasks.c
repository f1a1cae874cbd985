/* Processes, threads and mappings of a recording. See tasks.h. */
#include "convert/perf_records/tasks.h"

#include "native/debug_file_locator.h"
#include "native/kallsyms.h"

#include <fnmatch.h>
#include <stdio.h>
#include <sys/sysmacros.h>

/* A 64-bit kernel is in the upper half of the address space. */
#define MIN_KERNEL_ADDRESS (UINT64_C(1) << 63)

enum {
    IDLE_TID = 0,
    /* This field of MMAP2 is a device and inode, or a size byte, padding and a build id. */
    FILE_IDENTITY_SIZE = 24,
    FILE_IDENTITY_BUILD_ID_OFFSET = 4,
    HUGE_PAGE_SIZE = 2 << 20,
};

void stz_perf_tasks_init(struct stz_perf_tasks *tasks, struct stz_perf_session *session)
{
    *tasks = (struct stz_perf_tasks){.session = session};
}

/* ---- Processes and threads ---- */

/* Returns the id of the process that now has `pid`, or 0. */
static stz_id find_current_process(const struct stz_perf_tasks *tasks, uint32_t pid)
{
    uint32_t pid_index = STZ_FIND(&tasks->pids, &pid);
    return pid_index == STZ_NO_INDEX ? 0 : tasks->current_process_ids.items[pid_index];
}

/* In bytes, or 0 if unknown. */
static uint32_t get_word_size(uint32_t architecture)
{
    if (architecture == STZ_ARCH_UNKNOWN)
        return 0;
    bool is_32_bit = architecture == STZ_ARCH_IA32 || architecture == STZ_ARCH_ARM;
    return is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t);
}

/* Adds a process to the writer, and a zeroed entry for it to `tasks->processes`. */
static struct stz_error *add_process(struct stz_perf_tasks *tasks, uint32_t pid, stz_id *process_id)
{
    struct stz_perf_session *session = tasks->session;
    uint32_t architecture = session->header.architecture;
    struct stz_process process = {
        .source = session->source_id,
        .pid = pid,
        .architecture = architecture,
        .word_size = get_word_size(architecture),
        .flags = tasks->process_flags,
    };
    STZ_TRY(stz_writer_add_process(session->writer, &process, process_id));
    return STZ_EXTEND(&session->pool, &tasks->processes, (size_t)*process_id + 1);
}

/* Adds a process that replaces any earlier one with `pid`. */
static struct stz_error *start_process(struct stz_perf_tasks *tasks, uint32_t pid, int64_t time,
                                       stz_id *process_id)
{
    struct stz_perf_session *session = tasks->session;
    uint32_t pid_index;
    STZ_TRY(add_process(tasks, pid, process_id));
    STZ_TRY(STZ_EXTEND(&session->pool, &tasks->current_process_ids, tasks->pids.count + 1));
    STZ_TRY(STZ_INTERN(&session->pool, &tasks->pids, &pid, &pid_index));
    stz_id previous_id = tasks->current_process_ids.items[pid_index];
    tasks->processes.items[*process_id] = (struct stz_perf_process){
        .pid = pid, .previous_process_id = previous_id, .start_time = time};
    tasks->processes.items[previous_id].is_replaced = true; /* entry 0 is otherwise unused */
    tasks->current_process_ids.items[pid_index] = *process_id;
    return NULL;
}

static struct stz_error *find_or_start_process(struct stz_perf_tasks *tasks, uint32_t pid,
                                               stz_id *process_id)
{
    *process_id = find_current_process(tasks, pid);
    return *process_id ? NULL : start_process(tasks, pid, 0, process_id);
}

/* Returns NULL if the name is unknown. */
static const char *get_thread_name(const struct stz_perf_tasks *tasks, uint32_t tid)
{
    uint32_t tid_index = STZ_FIND(&tasks->tids, &tid);
    const char *name = tid_index == STZ_NO_INDEX ? NULL : tasks->threads.items[tid_index].name;
    return name || tid != IDLE_TID ? name : "swapper";
}

/* `*thread` is valid until another thread is added. */
static inline struct stz_error *find_or_add_thread(struct stz_perf_tasks *tasks, uint32_t tid,
                                                   struct stz_perf_thread **thread)
{
    uint32_t tid_index;
    STZ_TRY(STZ_EXTEND(&tasks->session->pool, &tasks->threads, tasks->tids.count + 1));
    STZ_TRY(STZ_INTERN(&tasks->session->pool, &tasks->tids, &tid, &tid_index));
    *thread = &tasks->threads.items[tid_index];
    return NULL;
}

static struct stz_error *rename_thread(struct stz_perf_tasks *tasks, uint32_t tid, const char *name,
                                       int64_t time)
{
    struct stz_perf_thread *thread;
    STZ_TRY(find_or_add_thread(tasks, tid, &thread));
    /* As in perf, a thread's first name applies from the start of the recording. */
    thread->name_time = thread->name ? time : 0;
    thread->name = name;
    return NULL;
}

struct stz_error *stz_perf_tasks_name_thread(struct stz_perf_tasks *tasks, uint32_t tid,
                                             const char *name)
{
    STZ_TRY(stz_check_allocation(name = stz_pool_duplicate_string(&tasks->session->pool, name)));
    return rename_thread(tasks, tid, name, 0);
}

struct stz_error *stz_perf_tasks_handle_comm(struct stz_perf_tasks *tasks,
                                             struct stz_perf_record *record, int64_t time)
{
    uint32_t pid = stz_cursor_read_u32(&record->body), tid = stz_cursor_read_u32(&record->body);
    const char *name = stz_cursor_read_string(&record->body);
    if (record->body.overrun)
        return NULL;
    stz_id process_id = find_current_process(tasks, pid);
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
        STZ_TRY(start_process(tasks, pid, time, &process_id));
    STZ_TRY(stz_check_allocation(name = stz_pool_duplicate_string(&tasks->session->pool, name)));
    if (process_id && tid == pid) {
        tasks->processes.items[process_id].rename_time = time;
        tasks->processes.items[process_id].is_name_current = false;
    }
    return rename_thread(tasks, tid, name, time);
}

static void inherit_generated_code(struct stz_perf_process *process,
                                   const struct stz_perf_process *source)
{
    process->jit_process_id = source->jit_process_id;
    process->anonymous_start = source->anonymous_start;
    process->anonymous_end = source->anonymous_end;
}

struct stz_error *stz_perf_tasks_handle_fork(struct stz_perf_tasks *tasks,
                                             struct stz_perf_record *record, int64_t time)
{
    struct stz_cursor *body = &record->body;
    uint32_t pid = stz_cursor_read_u32(body), parent_pid = stz_cursor_read_u32(body);
    uint32_t tid = stz_cursor_read_u32(body), parent_tid = stz_cursor_read_u32(body);
    uint64_t fork_time = stz_cursor_read_u64(body);
    /* perf synthesizes a fork for each task that is already running, and lists its mappings. */
    bool is_synthesized = fork_time == 0 || record->misc & PERF_RECORD_MISC_FORK_EXEC;
    if (body->overrun || is_synthesized)
        return NULL;
    STZ_TRY(rename_thread(tasks, tid, get_thread_name(tasks, parent_tid), time));
    if (pid == parent_pid)
        return NULL;

    stz_id parent_id = find_current_process(tasks, parent_pid), child_id;
    STZ_TRY(start_process(tasks, pid, time, &child_id));
    if (!parent_id)
        return NULL;
    struct stz_perf_process *child = &tasks->processes.items[child_id];
    inherit_generated_code(child, &tasks->processes.items[parent_id]);
    stz_perf_mapped_files_note_fork(&tasks->mapped_files, parent_id);
    child->executable_start = tasks->processes.items[parent_id].executable_start;
    child->executable_end = tasks->processes.items[parent_id].executable_end;
    child->last_mapping_time = time;
    return stz_address_space_inherit_mappings(tasks->session->address_space, parent_id, child_id,
                                              time);
}

void stz_perf_tasks_handle_exit(struct stz_perf_tasks *tasks, struct stz_perf_record *record,
                                int64_t time)
{
    uint32_t pid = stz_cursor_read_u32(&record->body);
    stz_cursor_read_u32(&record->body); /* the parent's pid */
    if (stz_cursor_read_u32(&record->body) == pid && !record->body.overrun)
        stz_perf_mapped_files_note_exit(&tasks->mapped_files, find_current_process(tasks, pid),
                                        time);
}

/* ---- Mappings ---- */

bool stz_perf_path_is_jitdump(const char *path)
{
    return fnmatch("*/jit-[0-9]*.dump", path, 0) == 0;
}

/* Returns whether `path` denotes memory that is not backed by a binary. */
static bool is_anonymous_path(const char *path)
{
    static const char *const prefixes[] = {"//anon",  "/dev/zero", "/anon_hugepage", "/SYSV",
                                           "/memfd:", "[heap]",    "[stack",         "[anon"};
    for (size_t i = 0; i < STZ_COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return !*path;
}

/* Adds the mapping of the kernel image or of a kernel module. */
static struct stz_error *add_kernel_mapping(struct stz_perf_tasks *tasks, struct stz_module module,
                                            struct stz_mapping mapping, int64_t time)
{
    struct stz_perf_session *session = tasks->session;
    bool is_image = strncmp(module.path, STZ_PERF_KERNEL_NAME, strlen(STZ_PERF_KERNEL_NAME)) == 0;
    if (!module.build_id)
        module.build_id = stz_perf_header_find_build_id(
            &session->header, is_image ? STZ_PERF_KERNEL_NAME : module.path);
    if (is_image && module.build_id)
        tasks->vdso_build_id = stz_kernel_get_vdso_build_id(module.build_id);

    /*
     * The image's path ends in a symbol name, and its offset field is that symbol's address.
     * Addresses are 0 if kptr_restrict hid them.
     */
    uint64_t start = is_image ? mapping.offset : mapping.address;
    uint64_t end = mapping.address + mapping.size;
    if (!start || start >= end)
        return NULL;
    tasks->is_kernel_mapped |= is_image;
    mapping = (struct stz_mapping){.address = start, .size = end - start};
    STZ_TRY(stz_symbolizer_add_module(session->symbolizer, &module, STZ_MODULE_KERNEL,
                                      &mapping.module));
    return stz_address_space_add_mapping(session->address_space, STZ_KERNEL_SPACE, time, &mapping);
}

/* For an unknown kernel address: maps all kernel addresses to a module that has no file. */
static struct stz_error *add_placeholder_kernel_mapping(struct stz_perf_tasks *tasks)
{
    struct stz_perf_session *session = tasks->session;
    struct stz_mapping mapping = {.address = MIN_KERNEL_ADDRESS,
                                  .size = UINT64_MAX - MIN_KERNEL_ADDRESS,
                                  .offset = MIN_KERNEL_ADDRESS};
    tasks->is_kernel_mapped = session->warnings[STZ_PERF_WARNING_HIDDEN_KERNEL] = true;
    STZ_TRY(stz_symbolizer_add_module(session->symbolizer, &(struct stz_module){"[kernel]"},
                                      STZ_MODULE_RECORDED, &mapping.module));
    return stz_address_space_add_mapping(session->address_space, STZ_KERNEL_SPACE, 0, &mapping);
}

/*
 * Returns the vdso's build id if `path` is the vdso, or else NULL. --buildid-mmap records none,
 * because the vdso has no file. A kernel has one vdso per word size, and only the build id of this
 * process's vdso is known, so `address` must imply the same word size.
 */
static const char *find_vdso_build_id(const struct stz_perf_tasks *tasks, const char *path,
                                      uint64_t address)
{
    const char *build_id = tasks->vdso_build_id.hex;
    bool has_native_word_size = (address > UINT32_MAX) == (UINTPTR_MAX > UINT32_MAX);
    return *build_id && has_native_word_size && strcmp(path, "[vdso]") == 0 ? build_id : NULL;
}

/* Sets the module of `event->mapping`, which maps a file at `time`. */
static struct stz_error *add_user_module(struct stz_perf_tasks *tasks, stz_id process_id,
                                         struct stz_perf_mapping_event *event, int64_t time)
{
    struct stz_perf_session *session = tasks->session;
    struct stz_module module = {event->path, *event->build_id.hex ? event->build_id.hex : NULL};
    if (session->origin.is_live) {
        char path[sizeof "/proc/4294967295/map_files/ffffffffffffffff-ffffffffffffffff"];
        snprintf(path, sizeof path, "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64,
                 tasks->processes.items[process_id].pid, event->mapping.address,
                 event->mapping.address + event->mapping.size);
        return stz_perf_session_add_live_module(session, module, event->identity, path, time,
                                                &event->mapping.module);
    }
    if (!module.build_id && !stz_perf_header_find_build_id(&session->header, module.path))
        module.build_id = find_vdso_build_id(tasks, module.path, event->mapping.address);
    if (!module.build_id && !session->header.build_id_paths.count && *module.path == '/')
        session->warnings[STZ_PERF_WARNING_NO_BUILD_IDS] = true;
    return stz_perf_mapped_files_add_module(&tasks->mapped_files, session, module, event->identity,
                                            process_id, time, &event->mapping.module);
}

static struct stz_error *apply_mapping(struct stz_perf_tasks *tasks, stz_id process_id,
                                       struct stz_mapping mapping, int64_t time)
{
    struct stz_perf_session *session = tasks->session;
    struct stz_perf_process *process = &tasks->processes.items[process_id];
    /* The address space requires nondecreasing times, and a record may be out of order. */
    time = process->last_mapping_time = STZ_MAX(process->last_mapping_time, time);
    if (!mapping.module) {
        if (!process->anonymous_end || mapping.address < process->anonymous_start)
            process->anonymous_start = mapping.address;
        process->anonymous_end = STZ_MAX(process->anonymous_end, mapping.address + mapping.size);
    } else if (process->jit_process_id) {
        /* Generated code takes precedence over a module, so unload any that this one replaces. */
        struct stz_load unload = {.kind = STZ_UNLOAD_CODE,
                                  .process = process_id,
                                  .time = time,
                                  .address = mapping.address,
                                  .size = mapping.size};
        STZ_TRY(stz_writer_add_load(session->writer, &unload));
    }
    if (process->untimed_process_id)
        STZ_TRY(stz_address_space_add_mapping(session->address_space, process->untimed_process_id,
                                              0, &mapping));
    return stz_address_space_add_mapping(session->address_space, process_id, time, &mapping);
}

static bool is_huge_page_range(struct stz_mapping mapping)
{
    return (mapping.address | mapping.size) % HUGE_PAGE_SIZE == 0;
}

/*
 * Applies the anonymous `mapping`, except where it is a copy of a module's text, which programs
 * make to get huge pages. perf records no munmap, so it could also be generated code in place of an
 * unloaded library. It is taken as a copy where it overlaps the executable, which is never
 * unloaded, or if it consists of whole huge pages within one library's text.
 */
static struct stz_error *add_anonymous_mapping(struct stz_perf_tasks *tasks, stz_id process_id,
                                               struct stz_mapping mapping, int64_t time)
{
    struct stz_perf_process *process = &tasks->processes.items[process_id];
    const struct stz_address_space *space = tasks->session->address_space;
    uint64_t start = mapping.address, end = start + mapping.size;
    if (is_huge_page_range(mapping)) {
        struct stz_mapping text = stz_address_space_find_mapping(space, process_id, start);
        if (end <= text.address + text.size)
            return NULL;
        /* For a process that was already running, perf lists only the remainder of the text. */
        if (!time && start && start == process->executable_end) {
            text = stz_address_space_find_mapping(space, process_id, start - 1);
            mapping.module = text.module;
            mapping.offset = text.offset + text.size;
            process->executable_end = end;
            return apply_mapping(tasks, process_id, mapping, time);
        }
    }
    process->jit_process_id = process_id;
    uint64_t lower_end = STZ_MIN(end, process->executable_start);
    uint64_t upper_start = STZ_MAX(start, process->executable_end);
    if (start < lower_end)
        STZ_TRY(
            apply_mapping(tasks, process_id, (struct stz_mapping){start, lower_end - start}, time));
    if (upper_start < end)
        STZ_TRY(apply_mapping(tasks, process_id,
                              (struct stz_mapping){upper_start, end - upper_start}, time));
    return NULL;
}

static struct stz_error *add_user_mapping(struct stz_perf_tasks *tasks, stz_id process_id,
                                          struct stz_perf_mapping_event *event, int64_t time)
{
    struct stz_perf_process *process = &tasks->processes.items[process_id];
    uint64_t start = event->mapping.address, end = start + event->mapping.size;
    if (!process->jit_process_id)
        process->jit_start_time = time;
    /* A memfd with a build id is a binary, which the recorder can still open. */
    if (is_anonymous_path(event->path) && !(tasks->session->origin.is_live && *event->build_id.hex))
        return add_anonymous_mapping(tasks, process_id, event->mapping, time);
    /* libhugetlbfs copies the text to an unlinked file. */
    if (start < process->executable_end && end > process->executable_start &&
        stz_path_find_deleted_suffix(event->path))
        return NULL;
    if (stz_perf_path_is_jitdump(event->path)) {
        /* A runtime maps its jitdump only so that perf records the path. */
        process->jit_process_id = process_id;
        process->jitdump_path = stz_pool_duplicate_string(&tasks->session->pool, event->path);
        STZ_TRY(stz_check_allocation(process->jitdump_path));
    } else {
        STZ_TRY(add_user_module(tasks, process_id, event, time));
        /* The first mapping is the executable's only if the earlier ones were recorded too. */
        if (!process->executable_end && !process->jit_process_id &&
            (process->start_time || !time)) {
            process->executable_start = start;
            process->executable_end = end;
        }
    }
    return apply_mapping(tasks, process_id, event->mapping, time);
}

struct stz_error *stz_perf_tasks_add_mapping(struct stz_perf_tasks *tasks, uint32_t pid,
                                             struct stz_perf_mapping_event *event, int64_t time)
{
    if (pid == STZ_PERF_KERNEL_PID) {
        struct stz_module module = {event->path, *event->build_id.hex ? event->build_id.hex : NULL};
        return add_kernel_mapping(tasks, module, event->mapping, time);
    }
    stz_id process_id;
    STZ_TRY(find_or_start_process(tasks, pid, &process_id));
    return add_user_mapping(tasks, process_id, event, time);
}

/* Reads the fields that MMAP2 adds to MMAP. */
static void read_mmap2_fields(struct stz_perf_record *record, struct stz_perf_mapping_event *event)
{
    struct stz_cursor field = stz_cursor_read_slice(&record->body, FILE_IDENTITY_SIZE);
    stz_cursor_read_array(&record->body, 2, sizeof(uint32_t)); /* protection and flags */
    if (record->body.overrun)
        return;
    if (record->misc & STZ_PERF_MISC_MMAP_BUILD_ID) {
        event->build_id = stz_perf_build_id_from_bytes(field.bytes + FILE_IDENTITY_BUILD_ID_OFFSET,
                                                       field.bytes[0]);
        return;
    }
    uint32_t major_number = stz_cursor_read_u32(&field), minor_number = stz_cursor_read_u32(&field);
    event->identity.device = makedev(major_number, minor_number);
    event->identity.inode = stz_cursor_read_u64(&field);
    /* The field has 64 bits, but an inode's generation has only 32. */
    event->identity.generation = stz_cursor_read_u32(&field);
}

struct stz_error *stz_perf_tasks_handle_mmap(struct stz_perf_tasks *tasks,
                                             struct stz_perf_record *record, int64_t time)
{
    struct stz_cursor *body = &record->body;
    uint32_t pid = stz_cursor_read_u32(body);
    stz_cursor_read_u32(body); /* tid */
    struct stz_perf_mapping_event event = {.mapping.address = stz_cursor_read_u64(body)};
    uint64_t size = stz_cursor_read_u64(body);
    event.mapping.size = STZ_MIN(size, UINT64_MAX - event.mapping.address);
    event.mapping.offset = stz_cursor_read_u64(body);
    if (record->type == PERF_RECORD_MMAP2)
        read_mmap2_fields(record, &event);
    event.path = stz_cursor_read_string(body);

    uint16_t mode = stz_perf_record_get_cpu_mode(record);
    if (body->overrun || !event.mapping.size || record->misc & PERF_RECORD_MISC_MMAP_DATA ||
        mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return NULL;
    return stz_perf_tasks_add_mapping(
        tasks, mode == PERF_RECORD_MISC_KERNEL ? STZ_PERF_KERNEL_PID : pid, &event, time);
}

/* ---- Samples ---- */

/* Writes the process's name if it changed. That is the name of its main thread. */
static struct stz_error *write_process_name(struct stz_perf_tasks *tasks, stz_id process_id)
{
    struct stz_perf_process *process = &tasks->processes.items[process_id];
    struct stz_name name = {STZ_NAME_PROCESS, .process = process_id};
    name.text = get_thread_name(tasks, process->pid);
    if (!name.text || (process->written_name && strcmp(name.text, process->written_name) == 0))
        return NULL;
    name.time = process->written_name ? process->rename_time : 0;
    process->written_name = name.text;
    return stz_writer_add_name(tasks->session->writer, &name);
}

/* Writes the thread's name, unless the writer already has it for this process. */
static struct stz_error *write_thread_name(struct stz_perf_tasks *tasks, stz_id process_id,
                                           uint32_t tid, struct stz_perf_thread *thread)
{
    struct stz_name name = {STZ_NAME_THREAD, .process = process_id, .number = tid};
    name.text = get_thread_name(tasks, tid);
    bool is_unchanged = thread->written_process_id == process_id && thread->written_name &&
                        name.text && strcmp(thread->written_name, name.text) == 0;
    if (thread->written_process_id &&
        thread->name_time > tasks->processes.items[process_id].start_time)
        name.time = thread->name_time;
    thread->written_process_id = process_id;
    thread->written_name = thread->name;
    return name.text && !is_unchanged ? stz_writer_add_name(tasks->session->writer, &name) : NULL;
}

struct stz_error *stz_perf_tasks_resolve_process(struct stz_perf_tasks *tasks,
                                                 const struct stz_perf_sample *sample, int64_t time,
                                                 stz_id *process_id)
{
    if (!tasks->is_kernel_mapped && sample->cpu_mode == PERF_RECORD_MISC_KERNEL)
        STZ_TRY(add_placeholder_kernel_mapping(tasks));
    struct stz_perf_thread *thread;
    STZ_TRY(find_or_add_thread(tasks, sample->tid, &thread));
    /* The process of the thread's previous sample is usually correct, and saves a hash lookup. */
    *process_id = thread->written_process_id;
    if (!*process_id || tasks->processes.items[*process_id].is_replaced ||
        tasks->processes.items[*process_id].pid != sample->pid)
        STZ_TRY(find_or_start_process(tasks, sample->pid, process_id));
    struct stz_perf_process *process = &tasks->processes.items[*process_id];
    if (time < process->start_time && process->previous_process_id) {
        /* An out-of-order sample from before a fork or exec: the current names do not apply. */
        *process_id = process->previous_process_id;
        return NULL;
    }

    if (thread->written_process_id != *process_id || thread->written_name != thread->name)
        STZ_TRY(write_thread_name(tasks, *process_id, sample->tid, thread));
    if (process->is_name_current)
        return NULL;
    process->is_name_current = true;
    return write_process_name(tasks, *process_id);
}

struct stz_error *stz_perf_tasks_resolve_untimed_process(struct stz_perf_tasks *tasks, uint32_t tid,
                                                         stz_id *process_id)
{
    struct stz_perf_session *session = tasks->session;
    struct stz_perf_process original = tasks->processes.items[*process_id];
    if (!original.last_mapping_time)
        return NULL;
    stz_id copy_id = original.untimed_process_id;
    if (!copy_id) {
        STZ_TRY(add_process(tasks, original.pid, &copy_id));
        tasks->processes.items[*process_id].untimed_process_id = copy_id;
        tasks->processes.items[copy_id].pid = original.pid;
        STZ_TRY(write_process_name(tasks, copy_id));
        STZ_TRY(
            stz_address_space_inherit_mappings(session->address_space, *process_id, copy_id, 0));
    }
    inherit_generated_code(&tasks->processes.items[copy_id], &original);
    *process_id = copy_id;

    size_t named_count = tasks->untimed_threads.count;
    uint32_t key[] = {copy_id, tid}, key_index;
    STZ_TRY(STZ_INTERN(&session->pool, &tasks->untimed_threads, &key, &key_index));
    if (key_index < named_count)
        return NULL;
    struct stz_name name = {STZ_NAME_THREAD, .process = copy_id, .number = tid};
    name.text = get_thread_name(tasks, tid);
    return name.text ? stz_writer_add_name(session->writer, &name) : NULL;
}
