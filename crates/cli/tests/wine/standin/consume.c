/* The calls that deliver a session's events. */
#include "standin.h"

/* The class of each group of kernel events. */
const GUID GROUPS[32] = {
    [0x00] = {0x68fdd900, 0x4a3e, 0x11d1, {0x84, 0xf4, 0x00, 0x00, 0xf8, 0x04, 0x64, 0xe3}},
    [0x01] = {0x3d6fa8d4, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}},
    [0x02] = {0x3d6fa8d3, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}},
    [0x03] = {0x3d6fa8d0, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}},
    [0x04] = {0x90cbdc39, 0x4a3e, 0x11d1, {0x84, 0xf4, 0x00, 0x00, 0xf8, 0x04, 0x64, 0xe3}},
    [0x05] = {0x3d6fa8d1, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}},
    [0x06] = {0x9a280ac0, 0xc8e0, 0x11d1, {0x84, 0xe2, 0x00, 0xc0, 0x4f, 0xb9, 0x98, 0xa2}},
    [0x08] = {0xbf3a50c5, 0xa9c9, 0x4988, {0xa0, 0x05, 0x2d, 0xf0, 0xb7, 0xc8, 0x0f, 0x80}},
    [0x0B] = {0x01853a65, 0x418f, 0x4f36, {0xae, 0xfc, 0xdc, 0x0f, 0x1d, 0x2f, 0xd2, 0x35}},
    [0x0F] = {0xce1dbfb4, 0x137e, 0x4da6, {0x87, 0xb0, 0x3f, 0x59, 0xaa, 0x10, 0x2c, 0xbc}},
    [0x14] = {0x2cb15d1d, 0x5fc1, 0x11d2, {0xab, 0xe1, 0x00, 0xa0, 0xc9, 0x11, 0xf5, 0x18}},
    [0x18] = {0xdef2fe46, 0x7bd6, 0x4b80, {0xbd, 0x94, 0xf5, 0x7f, 0xe2, 0x0d, 0x0c, 0xe3}},
};

EVENT_TRACE_LOGFILEW consumer;
static wchar_t session[1025];
static bool is_replay;
static volatile bool is_closed;

TRACEHANDLE WINAPI fake_OpenTraceW(EVENT_TRACE_LOGFILEW *log) {
    const ULONG mode = PROCESS_TRACE_MODE_REAL_TIME | PROCESS_TRACE_MODE_EVENT_RECORD | PROCESS_TRACE_MODE_RAW_TIMESTAMP;
    note("OpenTraceW");
    ULONG code = injected("OpenTraceW");
    if (log->LogFileName || !log->LoggerName || log->ProcessTraceMode != mode || !log->EventRecordCallback)
        code = ERROR_INVALID_PARAMETER;
    if (code) {
        SetLastError(code);
        return INVALID_PROCESSTRACE_HANDLE;
    }
    is_replay = replay_open(&log->LogfileHeader);
    if (!is_replay) QueryPerformanceFrequency(&log->LogfileHeader.PerfFreq);
    wcscpy(session, log->LoggerName);
    consumer = *log;
    is_closed = false;
    return CONSUMER_HANDLE;
}

void deliver(EVENT_RECORD *event) {
    event->UserContext = consumer.Context;
    consumer.EventRecordCallback(event);
}

ULONG WINAPI fake_ProcessTrace(TRACEHANDLE *handles, ULONG count, FILETIME *start, FILETIME *end) {
    if (count != 1 || *handles != CONSUMER_HANDLE || start || end) return ERROR_INVALID_PARAMETER;
    if (injected("ProcessTrace")) return injected("ProcessTrace");
    note("ProcessTrace");
    if (is_replay) replay();
    for (bool is_last = false; !is_last && !is_closed; Sleep(20)) {
        is_last = !is_running(session);
        if (!is_replay) simulate_step();
        close_console_if_asked();
    }
    note("ProcessTrace returns");
    return is_closed ? ERROR_CANCELLED : ERROR_SUCCESS;
}

ULONG WINAPI fake_CloseTrace(TRACEHANDLE handle) {
    note("CloseTrace");
    is_closed = true;
    return handle == CONSUMER_HANDLE ? ERROR_SUCCESS : ERROR_INVALID_HANDLE;
}
