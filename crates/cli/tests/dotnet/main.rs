//! `tracesift dotnet` on the real .NET 8 and 10 runtimes and on PowerShell.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod attach;
mod calls;
mod exceptions;
mod filters;
mod harmless;
mod powershell;
mod sessions;
mod signatures;
mod support;
mod values;
mod wine;
mod xml;
