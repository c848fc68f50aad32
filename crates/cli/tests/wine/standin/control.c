/* The calls that control sessions and the machine. Each refuses what Windows is documented to refuse. */
#include "standin.h"

#define NAME_ROOM (1024 * sizeof(wchar_t))
#define STACK_CACHING_CLASS 24

static const wchar_t *const SOURCES[] = {
    [0] = L"Timer",      [10] = L"CacheMisses",       [11] = L"BranchMispredictions",
    [19] = L"TotalCycles", [26] = L"InstructionRetired",
};
static ULONG group_masks[8];

static bool has_room(const EVENT_TRACE_PROPERTIES *block, ULONG offset, size_t size) {
    return offset >= sizeof *block && offset + size <= block->Wnode.BufferSize;
}

static bool has_room_for_names(const EVENT_TRACE_PROPERTIES *block) {
    return has_room(block, block->LoggerNameOffset, NAME_ROOM) &&
           has_room(block, block->LogFileNameOffset, NAME_ROOM);
}

ULONG WINAPI fake_StartTraceW(TRACEHANDLE *handle, const wchar_t *name, EVENT_TRACE_PROPERTIES *block) {
    static const GUID none;
    note("StartTraceW flags=%#lx kb=%lu least=%lu", block->EnableFlags, block->BufferSize, block->MinimumBuffers);
    if (injected("StartTraceW")) return injected("StartTraceW");
    if (!has_room(block, block->LoggerNameOffset, (wcslen(name) + 1) * sizeof *name)) return ERROR_BAD_LENGTH;
    if (!(block->Wnode.Flags & WNODE_FLAG_TRACED_GUID) || block->Wnode.ClientContext != 1 ||
        memcmp(&block->Wnode.Guid, &none, sizeof none) || block->LogFileNameOffset ||
        block->LogFileMode != (EVENT_TRACE_REAL_TIME_MODE | EVENT_TRACE_SYSTEM_LOGGER_MODE) ||
        block->BufferSize < 4 || block->BufferSize > 16384 || block->MinimumBuffers > block->MaximumBuffers)
        return ERROR_INVALID_PARAMETER;
    if (is_running(name)) return ERROR_ALREADY_EXISTS;
    fclose(fopen(machine_path("sessions/%ls", name), "wb"));
    group_masks[0] = block->EnableFlags;
    *handle = SESSION_HANDLE;
    return ERROR_SUCCESS;
}

ULONG WINAPI fake_ControlTraceW(TRACEHANDLE handle, const wchar_t *name, EVENT_TRACE_PROPERTIES *block,
                                ULONG action) {
    if (handle || action > EVENT_TRACE_CONTROL_FLUSH) return ERROR_INVALID_PARAMETER;
    if (!has_room_for_names(block)) return ERROR_BAD_LENGTH;
    if (!is_running(name)) return ERROR_WMI_INSTANCE_NOT_FOUND;
    FILE *lost = machine_file("lost", "rb");
    if (lost) {
        fscanf(lost, "%lu %lu", &block->EventsLost, &block->RealTimeBuffersLost);
        fclose(lost);
    }
    if (action != EVENT_TRACE_CONTROL_STOP) return ERROR_SUCCESS;
    note("ControlTraceW stop %ls", name);
    ULONG code = injected("ControlTraceW");
    if (code != ERROR_ACCESS_DENIED) DeleteFileA(machine_path("sessions/%ls", name));
    return code;
}

ULONG WINAPI fake_QueryAllTracesW(EVENT_TRACE_PROPERTIES **blocks, ULONG room, ULONG *count) {
    WIN32_FIND_DATAA file;
    HANDLE search = FindFirstFileA(machine_path("sessions/*"), &file);
    *count = 0;
    do {
        if (file.cFileName[0] == '.' || (*count)++ >= room) continue;
        EVENT_TRACE_PROPERTIES *block = blocks[*count - 1];
        if (!has_room_for_names(block)) return ERROR_INVALID_PARAMETER;
        MultiByteToWideChar(CP_ACP, 0, file.cFileName, -1, (wchar_t *)((char *)block + block->LoggerNameOffset), 1024);
    } while (FindNextFileA(search, &file));
    FindClose(search);
    return *count > room ? ERROR_MORE_DATA : ERROR_SUCCESS;
}

static const char *interval_file(ULONG source) {
    static char name[32];
    sprintf(name, "interval-%lu", source);
    return name;
}

static ULONG set_interval(const TRACE_PROFILE_INTERVAL *setting) {
    ULONG interval = setting->Source == 0 && setting->Interval < 1221 ? 1221 : setting->Interval;
    FILE *file = machine_file(interval_file(setting->Source), "wb");
    fprintf(file, "%lu", interval);
    fclose(file);
    return ERROR_SUCCESS;
}

ULONG WINAPI fake_TraceSetInformation(TRACEHANDLE handle, TRACE_INFO_CLASS kind, void *data, ULONG size) {
    char call[64], text[4000] = "", *end = text;
    bool lists_events = kind == TraceStackTracingInfo || kind == TracePmcEventListInfo;
    for (CLASSIC_EVENT_ID *event = data; lists_events && (char *)(event + 1) <= (char *)data + size; event++)
        end += sprintf(end, " %08lx/%u", event->EventGuid.Data1, event->Type);
    for (ULONG *word = data; !lists_events && (char *)(word + 1) <= (char *)data + size; word++)
        end += sprintf(end, kind == TraceSystemTraceEnableFlagsInfo ? " %lx" : " %lu", *word);
    sprintf(call, "TraceSetInformation-%d", kind);
    note("%s%s", call, text);
    if (injected(call)) return injected(call);
    bool is_for_machine = kind == TraceSampledProfileIntervalInfo || kind == TraceProfileSourceConfigInfo;
    if (handle != (is_for_machine ? 0 : SESSION_HANDLE)) return ERROR_INVALID_PARAMETER;
    switch ((int)kind) {
    case TraceStackTracingInfo:
    case TracePmcEventListInfo: return size % sizeof(CLASSIC_EVENT_ID) ? ERROR_BAD_LENGTH : ERROR_SUCCESS;
    case TraceSystemTraceEnableFlagsInfo:
        if (size != sizeof group_masks) return ERROR_BAD_LENGTH;
        memcpy(group_masks, data, size);
        return ERROR_SUCCESS;
    case TraceSampledProfileIntervalInfo:
        return size == sizeof(TRACE_PROFILE_INTERVAL) ? set_interval(data) : ERROR_BAD_LENGTH;
    case TraceProfileSourceConfigInfo:
    case TracePmcCounterListInfo: return size <= 4 * sizeof(ULONG) ? ERROR_SUCCESS : ERROR_INVALID_PARAMETER;
    case STACK_CACHING_CLASS: return size == 3 * sizeof(ULONG) ? ERROR_SUCCESS : ERROR_BAD_LENGTH;
    default: return ERROR_NOT_SUPPORTED;
    }
}

static ULONG list_sources(char *buffer, ULONG size, ULONG *needed) {
    /* Large entries make the caller come back with more room. */
    const ULONG entry_size = 1024, count = machine_number("timer-only", 0) ? 1 : 5;
    *needed = count * entry_size;
    if (size < *needed) return ERROR_BAD_LENGTH;
    for (ULONG source = 0, index = 0; index < count; source++) {
        if (!SOURCES[source]) continue;
        PROFILE_SOURCE_INFO *entry = (PROFILE_SOURCE_INFO *)(buffer + index++ * entry_size);
        *entry = (PROFILE_SOURCE_INFO){.NextEntryOffset = index < count ? entry_size : 0,
                                       .Source = source,
                                       .MinInterval = source ? 4096 : 1221,
                                       .MaxInterval = source ? 0x7FFFFFFF : 1000000};
        wcscpy((wchar_t *)((char *)entry + offsetof(PROFILE_SOURCE_INFO, Description)), SOURCES[source]);
    }
    return ERROR_SUCCESS;
}

ULONG WINAPI fake_TraceQueryInformation(TRACEHANDLE handle, TRACE_INFO_CLASS kind, void *data, ULONG size,
                                        ULONG *needed) {
    if (handle != (kind == TraceSystemTraceEnableFlagsInfo ? SESSION_HANDLE : 0)) return ERROR_INVALID_PARAMETER;
    TRACE_PROFILE_INTERVAL *setting = data;
    switch (kind) {
    case TraceSampledProfileIntervalInfo:
        if (size != sizeof *setting) return ERROR_BAD_LENGTH;
        setting->Interval = machine_number(interval_file(setting->Source), setting->Source ? 65536 : 10000);
        return ERROR_SUCCESS;
    case TraceSystemTraceEnableFlagsInfo:
        if (size != sizeof group_masks) return ERROR_BAD_LENGTH;
        memcpy(data, group_masks, size);
        return ERROR_SUCCESS;
    case TraceProfileSourceListInfo: return list_sources(data, size, needed);
    default: return ERROR_NOT_SUPPORTED;
    }
}

ULONG WINAPI fake_EnableTraceEx2(TRACEHANDLE handle, const GUID *provider, ULONG action, UCHAR level,
                                 ULONGLONG any, ULONGLONG all, ULONG timeout, ENABLE_TRACE_PARAMETERS *parameters) {
    static const char *const ACTIONS[] = {"disable", "enable", "capture"};
    Sleep(machine_number("enable-ms", 0));
    if (handle != SESSION_HANDLE || action > 2 || all || parameters->Version != ENABLE_TRACE_PARAMETERS_VERSION_2)
        return ERROR_INVALID_PARAMETER;
    char filters[3000] = "", *end = filters;
    for (ULONG index = 0; index < parameters->FilterDescCount; index++) {
        const EVENT_FILTER_DESCRIPTOR *filter = &parameters->EnableFilterDesc[index];
        end += sprintf(end, " %lx:", filter->Type);
        for (ULONG at = 0; at < filter->Size; at++) end += sprintf(end, "%02x", ((BYTE *)filter->Ptr)[at]);
    }
    note("EnableTraceEx2 %s %s keywords=%llx level=%u%s%s%s", ACTIONS[action], guid_text(provider), any, level,
         parameters->EnableProperty & EVENT_ENABLE_PROPERTY_STACK_TRACE ? " stack" : "", filters,
         timeout ? "" : " without waiting");
    return injected("EnableTraceEx2");
}
