/* Gets between the executable and Wine's own libraries, for calls that advapi32 does not serve. */
#include "standin.h"

/* Makes the executable call `replacement` for the function with this name. Returns the real one. */
void *redirect(const char *name, void *replacement) {
    BYTE *image = (BYTE *)GetModuleHandleA(NULL);
    const IMAGE_NT_HEADERS *headers = (void *)(image + ((IMAGE_DOS_HEADER *)image)->e_lfanew);
    const IMAGE_DATA_DIRECTORY *imports = &headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT];
    void *real = NULL;
    for (IMAGE_IMPORT_DESCRIPTOR *library = (void *)(image + imports->VirtualAddress); library->Name; library++) {
        void **slot = (void *)(image + library->FirstThunk);
        for (ULONGLONG *entry = (void *)(image + library->OriginalFirstThunk); *entry; entry++, slot++) {
            if (IMAGE_SNAP_BY_ORDINAL(*entry) || strcmp((char *)image + *entry + sizeof(WORD), name)) continue;
            DWORD protection;
            VirtualProtect(slot, sizeof *slot, PAGE_READWRITE, &protection);
            real = *slot, *slot = replacement;
            VirtualProtect(slot, sizeof *slot, protection, &protection);
        }
    }
    return real;
}

volatile LONG allocations_and_writes;
static DWORD watched_thread;

/* Defines a function that counts a call by the watched thread, and passes up to nine arguments on. */
#define COUNTING(name)                                                                                       \
    static void *(WINAPI *real_##name)(void *, void *, void *, void *, void *, void *, void *, void *, void *); \
    static void *WINAPI counting_##name(void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, \
                                        void *i) {                                                           \
        if (GetCurrentThreadId() == watched_thread) allocations_and_writes++;                                \
        return real_##name(a, b, c, d, e, f, g, h, i);                                                       \
    }
COUNTING(HeapAlloc)
COUNTING(HeapReAlloc)
COUNTING(NtWriteFile)

/* Other threads may call at any moment, so the real function has to be known first. */
#define COUNT(library, name)                                                 \
    real_##name = (void *)GetProcAddress(GetModuleHandleA(library), #name); \
    if (!redirect(#name, counting_##name)) note("the executable does not import " #name)

void watch_this_thread(void) {
    watched_thread = GetCurrentThreadId();
    COUNT("kernel32", HeapAlloc);
    COUNT("kernel32", HeapReAlloc);
    COUNT("ntdll", NtWriteFile);
}
