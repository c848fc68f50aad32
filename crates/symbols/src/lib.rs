//! Names, inlined calls and source lines for the frames of a tracesift trace.
