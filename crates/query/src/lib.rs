//! Call trees, tables and source lines computed from a tracesift trace.
