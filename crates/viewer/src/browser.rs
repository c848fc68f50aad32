//! Starts the user's browser.

use std::process::Stdio;

/// Returns whether one started. It may not return until the browser ends.
pub fn open_browser(url: &str) -> bool {
    let chosen = std::env::var("BROWSER").ok().filter(|browser| !browser.is_empty());
    // Without a desktop the system would start a text browser, which takes over the terminal.
    let is_set = |name| std::env::var_os(name).is_some();
    let has_desktop = !cfg!(target_os = "linux")
        || ["DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"].into_iter().any(is_set);
    let commands = chosen.map(|browser| open::with_command(url, browser)).into_iter();
    commands.chain(if has_desktop { open::commands(url) } else { Vec::new() }).any(|mut command| {
        // In a group of its own, the browser outlives the Ctrl+C that stops the viewer.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command.status().is_ok_and(|status| status.success())
    })
}
