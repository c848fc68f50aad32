/* Writes its command line and pid to files, then waits for a file `quit`, for two minutes at most.
 * It computes while there is a file `work`. */
#include <windows.h>

static volatile unsigned sink;

__attribute__((noinline)) static void spin(void) {
    for (unsigned turn = 0; turn < 20000000; turn++) sink += turn;
}

static void write(const char *name, DWORD access, const void *data, DWORD size) {
    HANDLE file = CreateFileA(name, access, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL, OPEN_ALWAYS, 0, NULL);
    WriteFile(file, data, size, &size, NULL);
    CloseHandle(file);
}

static BOOL exists(const char *name) { return GetFileAttributesA(name) != INVALID_FILE_ATTRIBUTES; }

void start(void) {
    DWORD pid = GetCurrentProcessId();
    write("etw/calls", FILE_APPEND_DATA, "the target runs\n", 16);
    write("command-line", GENERIC_WRITE, GetCommandLineA(), lstrlenA(GetCommandLineA()));
    write("pid", GENERIC_WRITE, &pid, sizeof pid);
    ULONGLONG deadline = GetTickCount64() + 120000;
    /* The test's folder goes when the test ends. */
    while (exists("pid") && !exists("quit") && GetTickCount64() < deadline) {
        /* A pause between turns could fall in step with the samples, so that none hits the work. */
        if (exists("work")) spin();
        else Sleep(10);
    }
    ExitProcess(3);
}
