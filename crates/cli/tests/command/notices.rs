use crate::folder::{Folder, assert_contains};

#[test]
fn the_command_prints_the_licences_of_its_crates() {
    let folder = Folder::with(&[]);
    let notices = folder.run("licences").out;
    assert_contains(&notices, "package_name = \"faer\"");
    assert_contains(&notices, "Permission is hereby granted");
    assert_eq!(folder.report("licences", 0)["notices"], notices);
}
