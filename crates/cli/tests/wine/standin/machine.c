/* The files that stand for the machine's state. */
#include <stdarg.h>
#include <stdlib.h>

#include "standin.h"

/* The result lasts until the thread's next call. */
const char *machine_path(const char *format, ...) {
    static _Thread_local char path[2048];
    int length = snprintf(path, sizeof path, "%s/", getenv("STANDIN"));
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + length, sizeof path - length, format, arguments);
    va_end(arguments);
    return path;
}

FILE *machine_file(const char *name, const char *mode) { return fopen(machine_path("%s", name), mode); }

unsigned long machine_number(const char *name, unsigned long otherwise) {
    FILE *file = machine_file(name, "rb");
    if (file) {
        fscanf(file, "%lu", &otherwise);
        fclose(file);
    }
    return otherwise;
}

void note(const char *format, ...) {
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    DWORD length = vsnprintf(line, sizeof line - 1, format, arguments);
    va_end(arguments);
    line[length++] = '\n';
    HANDLE file = CreateFileA(machine_path("calls"), FILE_APPEND_DATA, FILE_SHARE_READ | FILE_SHARE_WRITE,
                              NULL, OPEN_ALWAYS, 0, NULL);
    WriteFile(file, line, length, &length, NULL);
    CloseHandle(file);
}

ULONG injected(const char *call) {
    char name[128];
    snprintf(name, sizeof name, "fail-%s", call);
    return machine_number(name, ERROR_SUCCESS);
}

const char *guid_text(const GUID *guid) {
    static _Thread_local char text[40];
    const BYTE *tail = guid->Data4;
    sprintf(text, "%08lx-%04x-%04x-%02x%02x-%02x%02x%02x%02x%02x%02x", guid->Data1, guid->Data2, guid->Data3,
            tail[0], tail[1], tail[2], tail[3], tail[4], tail[5], tail[6], tail[7]);
    return text;
}

bool is_running(const wchar_t *session) {
    return GetFileAttributesA(machine_path("sessions/%ls", session)) != INVALID_FILE_ATTRIBUTES;
}
