//! Records with Linux perf_event into a tracesift trace.
