//! Records with live ETW sessions on Windows.
