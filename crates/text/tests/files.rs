//! Decoding, and what a save keeps of the file that it replaces.

use text::Input;

#[test]
fn a_named_encoding_is_decoded_unless_a_byte_order_mark_says_otherwise() {
    let read = |bytes: &[u8], label| Input::new(bytes).encoding(label)?.into_string();
    assert_eq!(read(b"Z\xfcrich \x80", "Windows-1252").unwrap(), "Zürich €");
    assert_eq!(read(b"\x97\x9c", "shift_jis").unwrap(), "梨");
    assert_eq!(read("\u{feff}Zürich".as_bytes(), "latin1").unwrap(), "Zürich");
    let refusal = read(b"a\rZ\xfcrich", "utf-8").unwrap_err().to_string();
    assert!(refusal.starts_with("line 2") && refusal.contains("--encoding windows-1252"));
    assert!(read(b"", "klingon").unwrap_err().to_string().contains("\"klingon\""));
}

#[test]
fn only_a_comment_may_hold_stray_bytes() {
    let input = |bytes: &'static [u8]| Input::new(bytes).comments(|line| line.starts_with('*'));
    assert_eq!(input(b"a\n* \xe8\xe8\nb").into_string().unwrap(), "a\n* \u{fffd}\u{fffd}\nb");
    assert_eq!(input(b"* \xe8\r\n\xe8 *").into_string().unwrap_err().line(), Some(2));
    assert_eq!(input(b"* \xe8\n\xe8 *").for_each_line(|_, _| Ok(())).unwrap_err().line(), Some(2));
}

#[test]
fn archives_and_workbooks_are_named() {
    let files: [(&[u8], &str); 3] =
        [(b"BZh91AY&SY\xff", "bzip2"), (b"\xfd7zXZ\0", "xz"), (b"PK\x03\x04", "workbook")];
    for (bytes, name) in files {
        assert!(Input::new(bytes).into_string().unwrap_err().to_string().contains(name));
    }
    assert_eq!(Input::new(&b"BZh,PAR1"[..]).into_string().unwrap(), "BZh,PAR1");
}

#[cfg(windows)]
#[test]
fn a_file_is_replaced_by_a_rename_unless_it_has_hard_links() {
    use std::fs;

    let folder = tempfile::TempDir::new().unwrap();
    let (path, twin) = (folder.path().join("file"), folder.path().join("twin"));
    let save = |text: &str| text::save(&path, |out| Ok(out.write_all(text.as_bytes())?)).unwrap();
    save("old");
    // A stream belongs to the file and not to its name, so it shows which file is there.
    let stream = folder.path().join("file:mark");
    fs::write(&stream, "old").unwrap();
    save("new");
    assert_eq!(fs::read_to_string(&path).unwrap(), "new");
    assert!(fs::read(&stream).is_err());
    fs::hard_link(&path, &twin).unwrap();
    save("linked");
    assert_eq!(fs::read_to_string(&twin).unwrap(), "linked");
}

#[cfg(target_os = "linux")]
mod saving {
    use std::fs::{self, File};
    use std::io::Read;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
    use std::path::{Path, PathBuf};

    use tempfile::TempDir;
    use text::Error;

    fn old_file() -> (TempDir, PathBuf) {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "the old text").unwrap();
        (folder, path)
    }

    fn save(path: &Path, contents: &str) {
        text::save(path, |out| Ok(out.write_all(contents.as_bytes())?)).unwrap();
    }

    #[test]
    fn every_hard_link_sees_the_new_text_or_after_a_failure_the_old() {
        let (folder, path) = old_file();
        let twin = folder.path().join("twin");
        fs::hard_link(&path, &twin).unwrap();
        for contents in ["a text that is longer than the old", "short"] {
            save(&path, contents);
            assert_eq!(fs::read_to_string(&twin).unwrap(), contents);
        }
        let failed = text::save(&path, |out| {
            out.write_all(&[b'x'; 100_000])?;
            Err(Error::invalid("halfway"))
        });
        assert!(failed.is_err());
        assert_eq!(fs::read_to_string(&twin).unwrap(), "short");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }

    #[test]
    fn a_dangling_link_is_followed() {
        let folder = TempDir::new().unwrap();
        symlink("absent", folder.path().join("link")).unwrap();
        save(&folder.path().join("link"), "new");
        assert_eq!(fs::read_to_string(folder.path().join("absent")).unwrap(), "new");
    }

    #[test]
    fn an_open_descriptor_keeps_its_file() {
        let (_folder, path) = old_file();
        let (mut open, mut contents) = (File::open(&path).unwrap(), String::new());
        save(format!("/dev/fd/{}", open.as_raw_fd()).as_ref(), "new");
        open.read_to_string(&mut contents).unwrap();
        assert_eq!(contents, "new");
    }

    /// Saves, and checks that a reader of the old file never sees it change.
    fn save_atomically(path: &Path) {
        let (mut open, mut contents) = (File::open(path).unwrap(), String::new());
        save(path, "new");
        open.read_to_string(&mut contents).unwrap();
        assert_eq!((contents, fs::read(path).unwrap()), ("the old text".into(), b"new".into()));
    }

    #[test]
    fn a_plain_file_is_replaced_atomically() {
        save_atomically(&old_file().1);
    }

    #[test]
    fn an_access_list_is_neither_inherited_nor_lost() {
        // The kernel's form: a version, then the tag, rights and id of owner, user, group, mask and others.
        let list = |user: u32| -> Vec<u8> {
            let entries = [1, 2, 4, 16, 32].map(|tag| [tag | 6 << 16, user]);
            [2].iter().chain(entries.as_flattened()).flat_map(|word| word.to_le_bytes()).collect()
        };
        for own in [None, Some(list(1234))] {
            let (folder, path) = old_file();
            // Not every file system has access lists.
            let _ = xattr::set(&folder, "system.posix_acl_default", &list(4321));
            let _ = own.map(|list| xattr::set(&path, "system.posix_acl_access", &list));
            let access = || xattr::get(&path, "system.posix_acl_access").ok();
            let before = access();
            save_atomically(&path);
            assert_eq!(access(), before);
        }
    }

    #[test]
    fn owner_mode_and_attributes_stay_through_an_atomic_save() {
        let (_folder, path) = old_file();
        let facts = || {
            let metadata = fs::metadata(&path).unwrap();
            let note = xattr::get(&path, "user.note").ok();
            (metadata.uid(), metadata.gid(), metadata.mode(), note)
        };
        // Only root can give a file away, and not every file system has attributes.
        let changes: [&dyn Fn() -> std::io::Result<()>; 3] = [
            &|| fs::set_permissions(&path, fs::Permissions::from_mode(0o604)),
            &|| chown(&path, Some(1234), Some(4321)),
            &|| xattr::set(&path, "user.note", b"kept"),
        ];
        for change in changes {
            let _ = change();
            fs::write(&path, "the old text").unwrap();
            let before = facts();
            save_atomically(&path);
            assert_eq!(facts(), before);
        }
    }

    #[test]
    fn permission_is_that_of_an_ordinary_write() {
        let (folder, path) = old_file();
        for (folder_mode, file_mode) in [(0o700, 0o444), (0o500, 0o644), (0o700, 0o644)] {
            fs::set_permissions(&folder, fs::Permissions::from_mode(folder_mode)).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(file_mode)).unwrap();
            assert_eq!(text::save(&path, |_| Ok(())).is_ok(), fs::write(&path, "").is_ok());
        }
    }
}
