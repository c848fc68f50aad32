//! Running the same command again with administrator rights, as if it had had them all along.
//!
//! Windows gives an elevated process a new console, folder and environment. So the first run leaves
//! those in a note, and the second takes them over.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::ptr::null_mut;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use windows_sys::Win32::Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle, ERROR_CANCELLED, HANDLE};
use windows_sys::Win32::System::Console::{
    AttachConsole, FreeConsole, GetConsoleProcessList, GetStdHandle, STD_ERROR_HANDLE, STD_HANDLE,
    STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
};
use windows_sys::Win32::System::StationsAndDesktops::{
    GetProcessWindowStation, GetUserObjectInformationW, UOI_FLAGS, USEROBJECTFLAGS,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, PROCESS_DUP_HANDLE};
use windows_sys::Win32::UI::Shell::{
    SEE_MASK_FLAG_NO_UI, SEE_MASK_NOASYNC, SEE_MASK_NOCLOSEPROCESS, SHELLEXECUTEINFOW, ShellExecuteExW,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{SW_HIDE, WSF_VISIBLE};

use super::signals::Signals;
use super::{background, check, command_line, launch, own, process, user, wait, wide};

/// The second run's first argument. The path of the note follows it.
const MARK: &str = "--elevated-with";

const STREAMS: [STD_HANDLE; 3] = [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE];

#[derive(Serialize, Deserialize)]
struct Note {
    pid: u32,
    streams: [usize; 3],
    folder: OsString,
    environment: Vec<(OsString, OsString)>,
}

/// Shows the UAC prompt, runs this command line again behind it, and gives the exit code of that run.
pub fn run_elevated() -> Result<i32> {
    const REMEDY: &str = "run tracesift from a terminal that was opened with \"Run as administrator\"";
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    if !is_at_desktop() || arguments.first().is_some_and(|first| first == MARK) {
        bail!("recording needs administrator rights; {REMEDY}");
    }
    // The temporary folder lets in administrators, as another account that is typed at the prompt needs.
    let note = std::env::temp_dir().join(format!("tracesift-elevation-{}.json", std::process::id()));
    fs::write(&note, serde_json::to_vec(&Note::of_this_process()?)?)
        .with_context(|| format!("cannot write {note:?}"))?;
    let mut line = command_line::join(&[MARK.into(), note.clone().into()]);
    line.push(" ");
    line.push(command_line::as_typed(&arguments));

    // Ctrl+C is for the second run, which shares the console.
    let _signals = Signals::catch();
    let status = run_as_administrator(&std::env::current_exe()?, &line);
    let _ = fs::remove_file(note);
    match status {
        Err(error) if error.raw_os_error() == Some(ERROR_CANCELLED as i32) => {
            bail!("recording needs administrator rights; choose Yes at the prompt, or {REMEDY}")
        }
        status => status.with_context(|| format!("cannot ask for administrator rights; {REMEDY}")),
    }
}

/// In the second run, takes over from the first. Returns the arguments as the first run had them.
pub fn take_over(mut arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    if arguments.len() > 2 && arguments[1] == MARK {
        let note = arguments.drain(1..3).next_back().unwrap_or_default();
        // A background process repeats the arguments of a run that has taken over already.
        if !background::is_background() {
            let text = fs::read(&note).with_context(|| format!("cannot read {note:?}"))?;
            let _ = fs::remove_file(note);
            serde_json::from_slice::<Note>(&text)?.take_over()?;
        }
    }
    Ok(arguments)
}

/// Whether the console was opened for this process alone, as it is after a double-click.
pub fn has_own_console() -> bool {
    // SAFETY: the pointer and the count describe the array.
    unsafe { GetConsoleProcessList([0; 2].as_mut_ptr(), 2) == 1 }
}

impl Note {
    fn of_this_process() -> io::Result<Self> {
        let mut environment: Vec<_> = std::env::vars_os().collect();
        environment.push((user::ORIGINAL_USER.into(), user::own_sid()?.into()));
        Ok(Self {
            pid: std::process::id(),
            // SAFETY: takes no pointers.
            streams: STREAMS.map(|stream| unsafe { GetStdHandle(stream) }.addr()),
            folder: std::env::current_dir()?.into(),
            environment,
        })
    }

    fn take_over(self) -> Result<()> {
        let first_run = process::open(self.pid, PROCESS_DUP_HANDLE);
        // SAFETY: nothing has used the streams yet. A handle that is not the first run's fails to copy.
        unsafe {
            FreeConsole();
            AttachConsole(self.pid);
            // Another account may not be let into the first run, and then has the console's streams.
            for (first_run, (stream, theirs)) in first_run
                .iter()
                .flat_map(|run| STREAMS.into_iter().zip(self.streams).map(move |pair| (run, pair)))
            {
                let (source, mut ours) = (first_run.as_raw_handle(), null_mut());
                if DuplicateHandle(
                    source,
                    theirs as HANDLE,
                    GetCurrentProcess(),
                    &mut ours,
                    0,
                    1,
                    DUPLICATE_SAME_ACCESS,
                ) != 0
                {
                    SetStdHandle(stream, ours);
                }
            }
        }
        // Names that start with `=` are the shell's own notes of each drive's folder.
        for (name, value) in
            self.environment.iter().filter(|(name, _)| !name.as_encoded_bytes().starts_with(b"="))
        {
            // SAFETY: Windows locks its environment.
            unsafe { std::env::set_var(name, value) };
        }
        std::env::set_current_dir(&self.folder).with_context(|| {
            format!("an administrator cannot enter {:?}; use a folder on a local disk", self.folder)
        })
    }
}

/// Services and remote shells have no desktop to show the prompt on.
fn is_at_desktop() -> bool {
    let mut flags = USEROBJECTFLAGS::default();
    let size = size_of_val(&flags) as u32;
    // SAFETY: the pointer and the size describe `flags`.
    let is_known = unsafe {
        GetUserObjectInformationW(
            GetProcessWindowStation(),
            UOI_FLAGS,
            (&raw mut flags).cast(),
            size,
            null_mut(),
        ) != 0
    };
    is_known && flags.dwFlags & WSF_VISIBLE as u32 != 0 && std::env::var_os("SSH_CONNECTION").is_none()
}

fn run_as_administrator(program: &Path, arguments: &OsString) -> io::Result<i32> {
    let (verb, program, arguments) = (wide("runas"), wide(program), wide(arguments));
    let mut request = SHELLEXECUTEINFOW {
        cbSize: size_of::<SHELLEXECUTEINFOW>() as u32,
        fMask: SEE_MASK_NOCLOSEPROCESS | SEE_MASK_NOASYNC | SEE_MASK_FLAG_NO_UI,
        lpVerb: verb.as_ptr(),
        lpFile: program.as_ptr(),
        lpParameters: arguments.as_ptr(),
        nShow: SW_HIDE,
        ..Default::default()
    };
    // SAFETY: the strings end with zeros and outlive the call, and the process handle is new.
    let process = unsafe {
        check(ShellExecuteExW(&mut request))?;
        own(request.hProcess)?
    };
    wait::any(&[std::os::windows::io::AsHandle::as_handle(&process)], Duration::MAX);
    Ok(launch::exit_code(&process))
}
