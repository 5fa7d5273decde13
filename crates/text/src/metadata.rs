//! Gives a draft the owner, permissions and attributes of the file that it is to replace.
//!
//! Each system's `copy` takes the old file, its path and the draft. It returns false if renaming the draft over the
//! old file would still change more than the text.

use std::fs::File;
use std::path::Path;

use tempfile::NamedTempFile;

#[cfg(unix)]
pub fn copy(old: &File, _: &Path, draft: &NamedTempFile) -> bool {
    use std::collections::BTreeMap;
    use std::os::unix::fs::{MetadataExt, fchown};

    use xattr::FileExt;

    // Access control lists are among these.
    let attributes = |file: &File| -> BTreeMap<_, _> {
        let names = file.list_xattr().into_iter().flatten();
        names.map(|name| (name.clone(), file.get_xattr(name).ok().flatten())).collect()
    };
    let (draft, wanted) = (draft.as_file(), attributes(old));
    let Ok(metadata) = old.metadata() else { return false };
    if metadata.nlink() != 1 || fchown(draft, Some(metadata.uid()), Some(metadata.gid())).is_err() {
        return false;
    }
    // A new file inherits its folder's default list. Any failure here shows in the final comparison.
    for name in attributes(draft).keys().filter(|name| !wanted.contains_key(*name)) {
        let _ = draft.remove_xattr(name);
    }
    for (name, value) in &wanted {
        let _ = value.as_ref().map(|value| draft.set_xattr(name, value));
    }
    draft.set_permissions(metadata.permissions()).is_ok() && attributes(draft) == wanted
}

#[cfg(windows)]
#[allow(unsafe_code)]
pub fn copy(old: &File, path: &Path, draft: &NamedTempFile) -> bool {
    use std::os::windows::ffi::OsStrExt;
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Security::{
        DACL_SECURITY_INFORMATION, GROUP_SECURITY_INFORMATION, GetFileSecurityW,
        OWNER_SECURITY_INFORMATION, SetFileSecurityW,
    };
    use windows_sys::Win32::Storage::FileSystem::{
        BY_HANDLE_FILE_INFORMATION, FILE_ATTRIBUTE_ENCRYPTED, FILE_ATTRIBUTE_HIDDEN,
        FILE_ATTRIBUTE_SYSTEM, GetFileInformationByHandle,
    };

    const PARTS: u32 =
        OWNER_SECURITY_INFORMATION | GROUP_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION;
    const LOST_BY_RENAME: u32 =
        FILE_ATTRIBUTE_ENCRYPTED | FILE_ATTRIBUTE_HIDDEN | FILE_ATTRIBUTE_SYSTEM;
    /// No security descriptor in a file system is larger.
    const DESCRIPTOR_BYTES: u32 = 1 << 16;

    let mut facts = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and `facts` is writable.
    let known = unsafe { GetFileInformationByHandle(old.as_raw_handle(), &mut facts) } != 0;
    if !known || facts.nNumberOfLinks != 1 || facts.dwFileAttributes & LOST_BY_RENAME != 0 {
        return false;
    }
    let wide = |path: &Path| -> Vec<u16> { path.as_os_str().encode_wide().chain([0]).collect() };
    let (path, draft) = (wide(path), wide(draft.path()));
    let descriptor = |path: &[u16]| {
        let (mut words, mut needed) = (vec![0_u32; DESCRIPTOR_BYTES as usize / 4], 0);
        let buffer = words.as_mut_ptr().cast();
        // SAFETY: the path ends in a zero, and the buffer is aligned and has the stated size.
        let read = unsafe {
            GetFileSecurityW(path.as_ptr(), PARTS, buffer, DESCRIPTOR_BYTES, &mut needed)
        };
        (read != 0).then_some(words)
    };
    let Some(mut wanted) = descriptor(&path) else { return false };
    descriptor(&draft).as_ref() == Some(&wanted)
        // SAFETY: the path ends in a zero, and the system wrote the descriptor.
        || unsafe { SetFileSecurityW(draft.as_ptr(), PARTS, wanted.as_mut_ptr().cast()) } != 0
}

/// Elsewhere a file's links and permissions cannot be seen, so only writing into it is sure to keep them.
#[cfg(not(any(unix, windows)))]
pub fn copy(_: &File, _: &Path, _: &NamedTempFile) -> bool {
    false
}
