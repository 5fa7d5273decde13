//! Files as other programs write them, from `files/faults`.

use crate::folder::{Folder, assert_near};

fn samples() -> Folder {
    let folder = Folder::with(&[]);
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/files/faults");
    for entry in std::fs::read_dir(samples).unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), folder.path(entry.file_name().to_str().unwrap())).unwrap();
    }
    folder
}

#[test]
fn a_comment_may_be_in_another_encoding() {
    assert_near(&samples().report("solve latin1.mps", 0)["objective"], &[-4.0]);
}
