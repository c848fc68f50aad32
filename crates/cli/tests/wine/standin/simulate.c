/* Reports and samples real processes, as the kernel would: this one's descendants, and the test's target. */
#include "standin.h"

#include <tlhelp32.h>

#define MOST 512

typedef struct {
    BYTE bytes[2048];
    USHORT size;
} Payload;

/* What has been reported: a process (id 0), or its thread or its image with that id or base. */
static struct Known {
    ULONG pid;
    ULONGLONG id;
} known[MOST];
static PROCESSENTRY32 processes[MOST];
static size_t known_count, process_count;
/* The first step is the opening rundown. */
static BYTE appears = EVENT_TRACE_TYPE_DC_START;

static void put(Payload *payload, const void *data, size_t size) {
    if (data) memcpy(payload->bytes + payload->size, data, size);
    payload->size += size;
}

static LONGLONG emit(BYTE group, BYTE opcode, BYTE version, Payload *payload) {
    EVENT_RECORD event = {.UserData = payload->bytes, .UserDataLength = payload->size};
    event.EventHeader = (EVENT_HEADER){.Flags = EVENT_HEADER_FLAG_CLASSIC_HEADER | EVENT_HEADER_FLAG_64_BIT_HEADER,
                                       .ThreadId = ~0UL,
                                       .ProcessId = ~0UL,
                                       .ProviderId = GROUPS[group],
                                       .EventDescriptor = {.Version = version, .Opcode = opcode}};
    QueryPerformanceCounter(&event.EventHeader.TimeStamp);
    deliver(&event);
    return event.EventHeader.TimeStamp.QuadPart;
}

static bool is_known(ULONG pid, ULONGLONG id) {
    for (size_t index = 0; index < known_count; index++)
        if (known[index].pid == pid && known[index].id == id) return true;
    return false;
}

static bool is_new(ULONG pid, ULONGLONG id) {
    if (is_known(pid, id) || known_count == MOST) return false;
    known[known_count++] = (struct Known){pid, id};
    return true;
}

static void emit_process(const PROCESSENTRY32 *process, BYTE opcode) {
    Payload payload = {.size = 8};
    put(&payload, &process->th32ProcessID, 4);
    put(&payload, &process->th32ParentProcessID, 4);
    put(&payload, NULL, 4 + 4 + 8 + 4 + 4);
    put(&payload, process->szExeFile, strlen(process->szExeFile) + 1);
    put(&payload, NULL, 3 * sizeof(wchar_t));
    emit(0x03, opcode, 4, &payload);
}

static void report_images(ULONG pid) {
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPMODULE, pid);
    HANDLE process = OpenProcess(PROCESS_VM_READ, FALSE, pid);
    MODULEENTRY32W module = {.dwSize = sizeof module};
    for (BOOL more = Module32FirstW(snapshot, &module); more; more = Module32NextW(snapshot, &module)) {
        BYTE page[1024];
        if (!is_new(pid, (ULONGLONG)module.modBaseAddr)) continue;
        if (!ReadProcessMemory(process, module.modBaseAddr, page, sizeof page, NULL)) continue;
        const IMAGE_NT_HEADERS *headers = (void *)(page + ((IMAGE_DOS_HEADER *)page)->e_lfanew);
        ULONGLONG place[] = {(ULONGLONG)module.modBaseAddr, module.modBaseSize};
        wchar_t drive[] = {module.szExePath[0], L':', 0}, device[MAX_PATH];
        QueryDosDeviceW(drive, device, MAX_PATH);
        Payload payload = {0};
        put(&payload, place, sizeof place);
        put(&payload, &pid, 4);
        put(&payload, &headers->OptionalHeader.CheckSum, 4);
        /* As in a real rundown, the link time stays zero. */
        put(&payload, NULL, 4 + 4 + 8 + 16);
        put(&payload, device, wcslen(device) * sizeof *device);
        put(&payload, module.szExePath + 2, (wcslen(module.szExePath) - 1) * sizeof *device);
        emit(0x14, EVENT_TRACE_TYPE_DC_START, 2, &payload);
    }
    CloseHandle(process);
    CloseHandle(snapshot);
}

static void sample(ULONG pid, ULONG tid) {
    ULONG ids[] = {pid, tid}, one = 1;
    if (is_new(pid, tid)) {
        Payload payload = {0};
        put(&payload, ids, sizeof ids);
        put(&payload, NULL, 7 * 8 + 8);
        emit(0x05, appears, 3, &payload);
    }
    HANDLE thread = OpenThread(THREAD_GET_CONTEXT, FALSE, tid);
    CONTEXT context = {.ContextFlags = CONTEXT_CONTROL};
    if (GetThreadContext(thread, &context)) {
        Payload sampled = {0}, stack = {0};
        put(&sampled, &context.Rip, 8);
        put(&sampled, &tid, 4);
        put(&sampled, &one, 4);
        LONGLONG time = emit(0x0F, 46, 2, &sampled);
        put(&stack, &time, 8);
        put(&stack, ids, sizeof ids);
        put(&stack, &context.Rip, 8);
        emit(0x18, 32, 2, &stack);
        note("sampled %lu", pid);
    }
    CloseHandle(thread);
}

/* Other tests run their own programs in the same Wine, and are left alone. */
static bool belongs_to_this_test(const PROCESSENTRY32 *process) {
    ULONG target = 0, parent = process->th32ParentProcessID;
    FILE *file = machine_file("../pid", "rb");
    if (file) {
        fread(&target, sizeof target, 1, file);
        fclose(file);
    }
    return process->th32ProcessID == target || parent == GetCurrentProcessId() || is_known(parent, 0);
}

void simulate_step(void) {
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS | TH32CS_SNAPTHREAD, 0);
    bool is_alive[MOST] = {0};
    PROCESSENTRY32 process = {.dwSize = sizeof process};
    for (BOOL more = Process32First(snapshot, &process); more; more = Process32Next(snapshot, &process)) {
        // Wine lists a new process before it has its name.
        if (process.szExeFile[0] && belongs_to_this_test(&process) && is_new(process.th32ProcessID, 0)) {
            processes[process_count++] = process;
            emit_process(&process, appears);
        }
        for (size_t index = 0; index < process_count; index++)
            is_alive[index] |= processes[index].th32ProcessID == process.th32ProcessID;
    }
    for (size_t index = process_count; index--;) {
        if (is_alive[index]) {
            report_images(processes[index].th32ProcessID);
        } else {
            note("ended %s", processes[index].szExeFile);
            emit_process(&processes[index], EVENT_TRACE_TYPE_END);
            processes[index] = processes[--process_count];
        }
    }
    THREADENTRY32 thread = {.dwSize = sizeof thread};
    for (BOOL more = Thread32First(snapshot, &thread); more; more = Thread32Next(snapshot, &thread))
        if (is_known(thread.th32OwnerProcessID, 0)) sample(thread.th32OwnerProcessID, thread.th32ThreadID);
    Payload idle = {.size = 16};
    emit(0x0F, 46, 2, &idle);
    appears = EVENT_TRACE_TYPE_START;
    CloseHandle(snapshot);
}
