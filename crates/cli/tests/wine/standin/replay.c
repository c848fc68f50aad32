/* Delivers the events of a 64-bit .etl file as ProcessTrace would, with one pid changed to a live one. */
#include <stdlib.h>

#include "standin.h"

#define AT(type, bytes, offset) (*(type *)((BYTE *)(bytes) + (offset)))
#define BUFFER_HEADER 72

static EVENT_RECORD *events;
static size_t count, room;
static ULONG recorded_pid, live_pid, rounds;

static void *grown(void *block, size_t size) {
    void *larger = realloc(block, size);
    if (!larger) abort();
    return larger;
}

/* Plain LZ77, as MS-XCA describes it. */
static void expand(const BYTE *in, const BYTE *end, BYTE *out) {
    const BYTE *nibble = NULL;
    for (uint32_t flags = 0, left = 0; in < end;) {
        if (!left) {
            flags = AT(uint32_t, in, 0), left = 32, in += 4;
            continue;
        }
        if (!(flags >> --left & 1)) {
            *out++ = *in++;
            continue;
        }
        size_t distance = (AT(uint16_t, in, 0) >> 3) + 1, length = *in & 7;
        in += 2;
        if (length == 7) {
            length += nibble ? *nibble >> 4 : *in & 15;
            nibble = nibble ? NULL : in++;
            if (length == 22 && (length += *in++) == 277) length = AT(uint16_t, in, 0), in += 2;
        }
        for (length += 3; length--; out++) *out = *(out - distance);
    }
}

static void swap_pid(ULONG *pid) { *pid = *pid == recorded_pid ? live_pid : *pid == live_pid ? recorded_pid : *pid; }

static void swap_pids(EVENT_RECORD *event) {
    const ULONG PROCESS = 0x3d6fa8d0, THREAD = 0x3d6fa8d1, IMAGE = 0x2cb15d1d, STACK = 0xdef2fe46, IMAGE_ID = 0xb3e675d7;
    ULONG class = event->EventHeader.ProviderId.Data1, opcode = event->EventHeader.EventDescriptor.Opcode;
    ULONG *words = event->UserData;
    swap_pid(&event->EventHeader.ProcessId);
    if (class == PROCESS && (opcode <= 4 || opcode == 39)) swap_pid(words + 2), swap_pid(words + 3);
    else if (class == PROCESS || (class == THREAD && (opcode <= 4 || opcode == 72))) swap_pid(words);
    else if (class == GROUPS[0x06].Data1 || class == GROUPS[0x08].Data1) swap_pid(words);
    else if ((class == IMAGE && opcode <= 10) || (class == IMAGE_ID && opcode == 0)) swap_pid(words + 4);
    else if (class == GROUPS[0x02].Data1 && (opcode == 98 || opcode == 99)) swap_pid(words + 4);
    else if (class == STACK && opcode != 35 && opcode != 36) swap_pid(words + 2);
    else if (class == IMAGE_ID && opcode != 64) swap_pid(words + 2);
}

/* Returns where the payload starts. */
static BYTE *read_items(EVENT_RECORD *event, BYTE *item) {
    for (bool more = event->EventHeader.Flags & EVENT_HEADER_FLAG_EXTENDED_INFO; more; item += AT(USHORT, item, 0)) {
        event->ExtendedData = grown(event->ExtendedData, ++event->ExtendedDataCount * sizeof *event->ExtendedData);
        event->ExtendedData[event->ExtendedDataCount - 1] = (EVENT_HEADER_EXTENDED_DATA_ITEM){
            .ExtType = AT(USHORT, item, 2), .DataSize = AT(USHORT, item, 6), .DataPtr = (ULONGLONG)(item + 8)};
        more = item[4] & 1;
    }
    return item;
}

/* Returns the record's size. */
static size_t read_record(BYTE *record, USHORT cpu) {
    EVENT_RECORD event = {.BufferContext.ProcessorIndex = cpu};
    EVENT_HEADER *header = &event.EventHeader;
    BYTE kind = record[2], *payload;
    bool is_kernel = kind == 0x01 || kind == 0x02 || kind == 0x11, is_event = kind == 0x12 || kind == 0x13;
    size_t size = AT(USHORT, record, is_kernel ? 4 : 0);
    if (is_event) {
        memcpy(header, record, sizeof *header);
        payload = read_items(&event, record + sizeof *header);
    } else if (is_kernel) {
        header->ProviderId = GROUPS[AT(USHORT, record, 6) == 0x030A ? 0x14 : record[7] & 31];
        header->EventDescriptor = (EVENT_DESCRIPTOR){.Version = record[0], .Opcode = record[6]};
        payload = record + (kind == 0x11 ? 16 : 32);
    } else {
        const EVENT_TRACE_HEADER *classic = (EVENT_TRACE_HEADER *)record;
        header->ProviderId = classic->Guid;
        header->EventDescriptor = (EVENT_DESCRIPTOR){
            .Version = classic->Class.Version, .Level = classic->Class.Level, .Opcode = classic->Class.Type};
        payload = record + sizeof *classic;
    }
    header->ThreadId = kind == 0x11 ? ~0UL : AT(ULONG, record, 8);
    header->ProcessId = kind == 0x11 ? ~0UL : AT(ULONG, record, 12);
    header->TimeStamp.QuadPart = AT(LONGLONG, record, kind == 0x11 ? 8 : 16);
    bool is_narrow = kind == 0x01 || kind == 0x0A || kind == 0x12;
    header->Flags |= EVENT_HEADER_FLAG_PROCESSOR_INDEX | (is_event ? 0 : EVENT_HEADER_FLAG_CLASSIC_HEADER) |
                     (is_narrow ? EVENT_HEADER_FLAG_32_BIT_HEADER : EVENT_HEADER_FLAG_64_BIT_HEADER);
    event.UserData = payload;
    event.UserDataLength = record + size - payload;
    /* Holds the place in the file until the events are sorted. */
    event.UserContext = (void *)count;
    swap_pids(&event);
    if (count == room) events = grown(events, (room = 2 * room + 1024) * sizeof *events);
    events[count++] = event;
    return size;
}

static int by_time(const void *first, const void *second) {
    const EVENT_RECORD *one = first, *other = second;
    LONGLONG gap = one->EventHeader.TimeStamp.QuadPart - other->EventHeader.TimeStamp.QuadPart;
    if (!gap) gap = (char *)one->UserContext - (char *)other->UserContext;
    return (gap > 0) - (gap < 0);
}

static void read_file(FILE *file) {
    for (BYTE head[BUFFER_HEADER]; fread(head, sizeof head, 1, file);) {
        size_t stored = AT(ULONG, head, 0) - sizeof head, used = AT(ULONG, head, 48) - sizeof head;
        BYTE *bytes = malloc(stored), *records = bytes;
        fread(bytes, stored, 1, file);
        if (head[52] & 0x40) expand(bytes, bytes + stored, records = malloc(used));
        for (size_t at = 0; at < used;) at += (read_record(records + at, head[40]) + 7) & ~7;
    }
}

bool replay_open(TRACE_LOGFILE_HEADER *header) {
    FILE *settings = machine_file("replay", "rb"), *file = machine_file("replay.etl", "rb");
    if (!settings) return false;
    fscanf(settings, "%lu %lu %lu", &recorded_pid, &live_pid, &rounds);
    read_file(file);
    memcpy(header, events[0].UserData, sizeof *header);
    qsort(events, count, sizeof *events, by_time);
    fclose(settings);
    fclose(file);
    return true;
}

/* Later rounds have only the samples, stacks and switches, as a longer recording would. */
static size_t replay_again(LONGLONG shift) {
    size_t delivered = 0;
    for (EVENT_RECORD *event = events; event < events + count; event++) {
        ULONG class = event->EventHeader.ProviderId.Data1, opcode = event->EventHeader.EventDescriptor.Opcode;
        bool is_stack = class == GROUPS[0x18].Data1;
        if (!is_stack && !(class == GROUPS[0x0F].Data1 && opcode == 46) && !(class == GROUPS[0x05].Data1 && opcode == 36))
            continue;
        event->EventHeader.TimeStamp.QuadPart += shift;
        if (is_stack && opcode != 35 && opcode != 36) AT(LONGLONG, event->UserData, 0) += shift;
        deliver(event);
        delivered++;
    }
    return delivered;
}

void replay(void) {
    LARGE_INTEGER start, end, frequency;
    LONGLONG span = events[count - 1].EventHeader.TimeStamp.QuadPart - events[0].EventHeader.TimeStamp.QuadPart + 1;
    size_t delivered = count;
    watch_this_thread();
    QueryPerformanceCounter(&start);
    for (size_t index = 0; index < count; index++) deliver(&events[index]);
    for (ULONG round = 1; round < rounds; round++) {
        if (round == rounds - 1) note("earlier rounds made %ld allocations and writes", InterlockedExchange(&allocations_and_writes, 0));
        delivered += replay_again(span);
    }
    QueryPerformanceCounter(&end);
    QueryPerformanceFrequency(&frequency);
    note("the last round made %ld allocations and writes", allocations_and_writes);
    note("replayed %llu events in %f s", delivered, (double)(end.QuadPart - start.QuadPart) / frequency.QuadPart);
}
