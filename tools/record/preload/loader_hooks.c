/*
 * Hooks dlopen and dlclose. The dlopen hook acts only before the call, and then makes a tail call,
 * because glibc selects the search path and the namespace by the return address.
 */
#include "tools/record/preload/dynamic_symbols.h"
#include "tools/record/preload/event_sender.h"
#include "tools/record/preload/modules.h"

STZ_DECLARE_NEXT(dlopen);
STZ_DECLARE_NEXT(dlclose);

static __attribute__((noinline)) void prepare_load(const char *path, int mode)
{
    static pthread_once_t redirect_once = PTHREAD_ONCE_INIT;
    if (!stz_current_image.header || !stz_image_can_send_events())
        return;
    int saved_errno = errno;
    if (mode & RTLD_DEEPBIND)
        pthread_once(&redirect_once, stz_symbols_redirect_interposed_functions);
    /* A library that is unpacked at run time is loaded by its path, and often deleted at once. */
    if (path && strchr(path, '/') && !(mode & RTLD_NOLOAD))
        stz_sender_send_file(path);
    errno = saved_errno;
}

STZ_HOOK void *dlopen(const char *file, int mode)
{
    prepare_load(file, mode);
    return STZ_NEXT(dlopen)(file, mode);
}

STZ_HOOK int dlclose(void *handle)
{
    int result = STZ_NEXT(dlclose)(handle);
    stz_modules_invalidate_unloaded();
    return result;
}
