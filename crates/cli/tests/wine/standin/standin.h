/* A stand-in for ETW under Wine, written against MinGW's headers so that it shares no layout with the
 * recorder. The machine's state is the folder that STANDIN names, where tests can see and change it:
 *
 *   calls          a line for each call          sessions/NAME  a file for each running session
 *   interval-N     the interval of source N      lost           "EVENTS BUFFERS", as sessions report them
 *   fail-CALL      the code that CALL returns    token          "limited" or "unprivileged"
 *   enable-ms      how long providers take       timer-only     1, for a machine without CPU counters
 *   own-console    1, as after a double-click    close-console  1, to close it once events flow
 *   replay         "RECORDED_PID LIVE_PID ROUNDS", to deliver the events of replay.etl there
 *
 * Without `replay`, it reports and samples the test's own processes. */
#pragma once
#include <windows.h>

#include <evntcons.h>
#include <evntrace.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define SESSION_HANDLE 0x5E5510
#define CONSUMER_HANDLE 0xC0115

/* machine.c */
const char *machine_path(const char *format, ...);
FILE *machine_file(const char *name, const char *mode);
unsigned long machine_number(const char *name, unsigned long otherwise);
void note(const char *format, ...);
ULONG injected(const char *call);
const char *guid_text(const GUID *guid);
bool is_running(const wchar_t *session);

/* imports.c */
void *redirect(const char *name, void *replacement);
void watch_this_thread(void);
extern volatile LONG allocations_and_writes;

/* desktop.c */
void close_console_if_asked(void);

/* consume.c */
extern const GUID GROUPS[32];
extern EVENT_TRACE_LOGFILEW consumer;
void deliver(EVENT_RECORD *event);

/* replay.c and simulate.c */
bool replay_open(TRACE_LOGFILE_HEADER *header);
void replay(void);
void simulate_step(void);
