//! Traces and analyses .NET method calls.
