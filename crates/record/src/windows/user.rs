//! Files that belong to one user.

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{ERROR_ALREADY_EXISTS, GENERIC_READ, GENERIC_WRITE, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateDirectoryW, CreateFileW, FILE_ATTRIBUTE_NORMAL, FILE_SHARE_DELETE, FILE_SHARE_READ,
    FILE_SHARE_WRITE,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::{check, narrow, own, wide};

/// Holds the security identifier of the user who asked for elevation, which may run as another.
pub(super) const ORIGINAL_USER: &str = "TRACESIFT_ORIGINAL_USER";

/// The security identifier of this process's user, as text.
pub(super) fn own_sid() -> io::Result<String> {
    let mut user = [0_usize; 32];
    // SAFETY: the token is new, the buffer is aligned and has the stated size, the call that succeeded
    // filled it with a TOKEN_USER, and the text is freed once after it is copied.
    unsafe {
        let mut token = null_mut();
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = own(token)?;
        let size = size_of_val(&user) as u32;
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, user.as_mut_ptr().cast(), size, &mut 0))?;
        let mut text = null_mut();
        check(ConvertSidToStringSidW((*user.as_ptr().cast::<TOKEN_USER>()).User.Sid, &mut text))?;
        let sid = narrow(text).to_string_lossy().into_owned();
        LocalFree(text.cast());
        Ok(sid)
    }
}

/// Access for this user, the one who asked for elevation, and the system; for no one else.
pub(super) struct Private(pub SECURITY_ATTRIBUTES);

impl Private {
    pub fn new() -> io::Result<Self> {
        let is_sid =
            |text: &String| text.chars().all(|letter| letter.is_ascii_digit() || "S-".contains(letter));
        let users =
            ["SY".to_owned(), own_sid()?].into_iter().chain(std::env::var(ORIGINAL_USER).ok().filter(is_sid));
        let entries: String = users.map(|user| format!("(A;OICI;FA;;;{user})")).collect();
        let text = wide(format!("D:P{entries}"));
        let mut attributes =
            SECURITY_ATTRIBUTES { nLength: size_of::<SECURITY_ATTRIBUTES>() as u32, ..Default::default() };
        let descriptor = &mut attributes.lpSecurityDescriptor;
        // SAFETY: the text ends with a zero, and the size may be null.
        check(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                text.as_ptr(),
                SDDL_REVISION_1,
                descriptor,
                null_mut(),
            )
        })?;
        Ok(Self(attributes))
    }
}

impl Drop for Private {
    fn drop(&mut self) {
        // SAFETY: `new` got the descriptor from a call that allocates this way.
        unsafe { LocalFree(self.0.lpSecurityDescriptor) };
    }
}

/// Creates a file that only the user can read. After a UAC prompt that includes the user who asked.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    let (path, private) = (wide(path), Private::new()?);
    let (access, sharing) =
        (GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE);
    // SAFETY: the path ends with a zero, the attributes outlive the call, and the handle is new.
    let file = unsafe {
        own(CreateFileW(
            path.as_ptr(),
            access,
            sharing,
            &private.0,
            CREATE_NEW,
            FILE_ATTRIBUTE_NORMAL,
            null_mut(),
        ))
    };
    file.map(File::from)
}

/// Creates a folder that only the user can enter, unless it is there.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        std::fs::create_dir_all(parent)?;
    }
    let (path, private) = (wide(path), Private::new()?);
    // SAFETY: the path ends with a zero, and the attributes outlive the call.
    match check(unsafe { CreateDirectoryW(path.as_ptr(), &private.0) }) {
        Err(error) if error.raw_os_error() == Some(ERROR_ALREADY_EXISTS as i32) => Ok(()),
        created => created,
    }
}

/// Where programs keep this user's state.
pub fn state_folder() -> Option<PathBuf> {
    std::env::var_os("LOCALAPPDATA").map(PathBuf::from)
}
