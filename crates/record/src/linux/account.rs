//! The machine's users, and acting as one of them.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libc::{c_char, c_int, passwd};

use super::checked;

/// Linux's `NGROUPS_MAX`.
const MOST_GROUPS: usize = 65_536;

#[derive(Clone, Debug)]
pub struct Account {
    pub uid: u32,
    pub gid: u32,
    /// Empty, as `home` is, for an id that the user database lacks.
    pub name: OsString,
    pub home: PathBuf,
}

pub fn own_uid() -> u32 {
    // SAFETY: takes no arguments and cannot fail.
    unsafe { libc::geteuid() }
}

/// The user and group who ran sudo to get here.
pub(super) fn sudo_ids() -> Option<(u32, u32)> {
    let id = |name| std::env::var(name).ok()?.parse().ok();
    id("SUDO_UID").zip(id("SUDO_GID")).filter(|&(uid, _)| own_uid() == 0 && uid != 0)
}

impl Account {
    /// The user who ran sudo to get here.
    pub fn behind_sudo() -> Option<Self> {
        let (uid, gid) = sudo_ids()?;
        let (name, home) = Self::with_uid(uid).map(|known| (known.name, known.home)).unwrap_or_default();
        Some(Self { uid, gid, name, home })
    }

    pub fn with_uid(uid: u32) -> Option<Self> {
        // SAFETY: `look_up` gives live buffers, with the length of the texts.
        Self::look_up(|entry, texts, length, found| unsafe {
            libc::getpwuid_r(uid, entry, texts, length, found)
        })
    }

    /// By name, or else by number.
    pub fn named(name: &str) -> Option<Self> {
        let text = CString::new(name).ok()?;
        // SAFETY: as in `with_uid`, and the name ends with a zero.
        let found = Self::look_up(|entry, texts, length, found| unsafe {
            libc::getpwnam_r(text.as_ptr(), entry, texts, length, found)
        });
        found.or_else(|| Self::with_uid(name.parse().ok()?))
    }

    fn look_up(
        call: impl FnOnce(&mut passwd, *mut c_char, usize, &mut *mut passwd) -> c_int,
    ) -> Option<Self> {
        let (mut texts, mut found) = (vec![0; 16 << 10], std::ptr::null_mut());
        // SAFETY: all zeros is a valid `passwd`. The call points its strings into `texts`, which outlives
        // their use.
        unsafe {
            let mut entry: passwd = std::mem::zeroed();
            call(&mut entry, texts.as_mut_ptr(), texts.len(), &mut found);
            let entry = found.as_ref()?;
            let text = |pointer| OsStr::from_bytes(CStr::from_ptr(pointer).to_bytes()).to_owned();
            let (name, home) = (text(entry.pw_name), text(entry.pw_dir).into());
            Some(Self { uid: entry.pw_uid, gid: entry.pw_gid, name, home })
        }
    }

    /// The variables that say who the user is.
    pub(super) fn variables(&self) -> Vec<(OsString, OsString)> {
        let all = [("HOME", self.home.as_os_str()), ("USER", &self.name), ("LOGNAME", &self.name)];
        let known = all.into_iter().filter(|(_, value)| !value.is_empty());
        known.map(|(name, value)| (name.into(), value.into())).collect()
    }

    pub(super) fn credentials(&self) -> Credentials {
        let name = CString::new(self.name.as_bytes()).unwrap_or_default();
        let (mut groups, mut count) = (vec![0; MOST_GROUPS], MOST_GROUPS as c_int);
        // SAFETY: the name ends with a zero, and `count` is the room in `groups`.
        unsafe { libc::getgrouplist(name.as_ptr(), self.gid, groups.as_mut_ptr(), &mut count) };
        groups.truncate(count as usize);
        Credentials { uid: self.uid, gid: self.gid, groups }
    }

    /// Calls `act` with this user's rights to files, or not at all.
    pub(crate) fn with_file_rights(&self, act: impl FnOnce()) {
        // SAFETY: these calls take no pointers, and change only this thread.
        let switch = |uid, gid| unsafe { (libc::setfsuid(uid) as u32, libc::setfsgid(gid) as u32) };
        let own = switch(self.uid, self.gid);
        // The calls report no failure, only the ids from before.
        if switch(self.uid, self.gid) == (self.uid, self.gid) {
            act();
        }
        switch(own.0, own.1);
    }
}

/// All that a process needs to change its user, looked up beforehand.
pub(super) struct Credentials {
    uid: u32,
    gid: u32,
    groups: Vec<u32>,
}

impl Credentials {
    /// Does not allocate, so a forked child may call it.
    pub fn assume(&self) -> io::Result<()> {
        // SAFETY: the pointer and the length describe `groups`.
        unsafe {
            checked(libc::setgroups(self.groups.len(), self.groups.as_ptr()))?;
            checked(libc::setgid(self.gid))?;
            checked(libc::setuid(self.uid)).map(drop)
        }
    }
}
