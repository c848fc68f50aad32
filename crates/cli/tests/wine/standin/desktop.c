/* Rights, the UAC prompt and the console. At the prompt another account signs in, as an administrator. */
#include "standin.h"

#include <sddl.h>
#include <shellapi.h>

#define BEHIND_PROMPT "STANDIN_BEHIND_PROMPT"
#define ADMINISTRATOR_ID 500

static bool is_behind_prompt(void) { return GetEnvironmentVariableA(BEHIND_PROMPT, NULL, 0); }

static bool token_is(const char *kind) {
    char found[32] = "";
    FILE *file = machine_file("token", "rb");
    if (file) {
        fscanf(file, "%31s", found);
        fclose(file);
    }
    return !is_behind_prompt() && strcmp(found, kind) == 0;
}

#define REAL(name) ((__typeof__(name) *)(void *)GetProcAddress(LoadLibraryA("advreal.dll"), #name))

BOOL WINAPI fake_GetTokenInformation(HANDLE token, TOKEN_INFORMATION_CLASS kind, void *data, DWORD size,
                                     DWORD *needed) {
    BOOL result = REAL(GetTokenInformation)(token, kind, data, size, needed);
    if (result && kind == TokenElevation) ((TOKEN_ELEVATION *)data)->TokenIsElevated = !token_is("limited");
    if (result && kind == TokenUser && is_behind_prompt()) {
        SID *user = ((TOKEN_USER *)data)->User.Sid;
        ((DWORD *)user->SubAuthority)[user->SubAuthorityCount - 1] = ADMINISTRATOR_ID;
    }
    return result;
}

BOOL WINAPI fake_AdjustTokenPrivileges(HANDLE token, BOOL none, TOKEN_PRIVILEGES *wanted, DWORD size,
                                       TOKEN_PRIVILEGES *before, DWORD *needed) {
    bool lacks = token_is("limited") || token_is("unprivileged");
    note("AdjustTokenPrivileges %lu", wanted->Privileges[0].Luid.LowPart);
    BOOL result = REAL(AdjustTokenPrivileges)(token, none, wanted, size, before, needed);
    if (lacks) SetLastError(ERROR_NOT_ALL_ASSIGNED);
    return result;
}

BOOL WINAPI fake_ConvertStringSecurityDescriptorToSecurityDescriptorW(const wchar_t *text, DWORD revision,
                                                                      PSECURITY_DESCRIPTOR *result, ULONG *size) {
    note("access %ls", text);
    return REAL(ConvertStringSecurityDescriptorToSecurityDescriptorW)(text, revision, result, size);
}

/* As on Windows, the elevated run gets none of the caller's folder, streams and variables. */
static BOOL WINAPI prompt(SHELLEXECUTEINFOW *request) {
    note("ShellExecuteExW %ls", request->lpVerb);
    ULONG code = request->cbSize == sizeof *request ? injected("ShellExecuteExW") : ERROR_INVALID_PARAMETER;
    if (code) {
        SetLastError(code);
        return FALSE;
    }
    static wchar_t line[8192];
    char variables[4096] = {0};
    swprintf(line, ARRAYSIZE(line), L"\"%ls\" %ls", request->lpFile, request->lpParameters);
    sprintf(variables, "STANDIN=%s%c" BEHIND_PROMPT "=1", machine_path(""), 0);
    STARTUPINFOW startup = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES};
    PROCESS_INFORMATION created = {0};
    BOOL result = CreateProcessW(request->lpFile, line, NULL, NULL, FALSE, DETACHED_PROCESS, variables,
                                 L"C:\\windows\\system32", &startup, &created);
    request->hProcess = created.hProcess;
    return result;
}

/* After a double-click the process is alone in a console, whose keyboard is the test's input file. */
static DWORD WINAPI count_console_processes(DWORD *pids, DWORD room) {
    if (room) *pids = GetCurrentProcessId();
    return 1;
}

static BOOL WINAPI console_mode(HANDLE stream, DWORD *mode) {
    *mode = ENABLE_LINE_INPUT;
    return stream == GetStdHandle(STD_INPUT_HANDLE);
}

static BOOL WINAPI read_key(HANDLE keyboard, wchar_t *text, DWORD room, DWORD *count, void *control) {
    (void)room, (void)control;
    *text = 0;
    return ReadFile(keyboard, text, 1, count, NULL);
}

/* Windows tells a process by starting a thread at this same function. */
void close_console_if_asked(void) {
    static bool is_closed;
    if (is_closed || !machine_number("close-console", 0)) return;
    is_closed = true;
    void *routine = GetProcAddress(GetModuleHandleA("kernelbase"), "CtrlRoutine");
    CreateThread(NULL, 0, routine, (void *)CTRL_CLOSE_EVENT, 0, NULL);
}

BOOL WINAPI DllMain(HINSTANCE library, DWORD reason, void *reserved) {
    (void)library, (void)reserved;
    if (reason != DLL_PROCESS_ATTACH) return TRUE;
    redirect("ShellExecuteExW", prompt);
    if (machine_number("own-console", 0)) {
        redirect("GetConsoleProcessList", count_console_processes);
        redirect("GetConsoleMode", console_mode);
        redirect("ReadConsoleW", read_key);
    }
    return TRUE;
}
