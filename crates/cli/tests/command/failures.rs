//! Limits, and what happens when the machine or the user gets in the way.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::folder::{Folder, IRIS, TEXTBOOK, assert_contains};

/// Rows whose labels are noise, so that nearly all become support vectors.
fn noise(rows: usize) -> String {
    (0..rows)
        .map(|row| {
            format!(
                "{} 1:{} 2:{}\n",
                row * row % 7 % 2,
                (row as f64).sin(),
                (row as f64 * 0.37).cos()
            )
        })
        .collect()
}

#[test]
fn input_past_a_limit_is_refused_under_a_memory_cap() {
    let folder = Folder::with(&[]);
    for name in ["huge.qps", "huge.csv", "huge"] {
        File::create(folder.path(name)).unwrap().set_len(33 << 30).unwrap();
    }
    folder.shell("head -c 70000000 /dev/zero | gzip > bomb.qps.gz; head -c 2000000 /dev/zero | tr '\\0' , > wide.csv");
    folder.write("classes", &(0..5000).map(|label| format!("{label} 1:1\n")).collect::<String>());
    folder.write("rows", &noise(50_000));
    let refusals = [
        ("train --backend active-set rows", "GB for this problem, and the limit is"),
        ("solve huge.qps", "limit of 2 GiB"),
        ("train huge.csv", "limit of 2 GiB"),
        ("train huge", "limit of 32 GiB"),
        ("solve bomb.qps.gz", "200 times its size; decompress it first"),
        ("train - < /dev/zero", "line 1: the line is longer than the limit of 64 MiB"),
        ("train wide.csv", "limit of 1000000 cells"),
        ("train classes", "5000 classes are more than the limit"),
        ("solve - < /dev/zero", "out of memory"),
    ];
    for (args, cause) in refusals {
        let run = folder.shell(&format!("ulimit -v 500000; karush --threads 1 {args}"));
        assert_eq!(run.code, Some(2), "{args}: {}", run.err);
        assert_contains(run.err, cause);
    }
}

#[test]
fn a_failed_or_killed_save_leaves_the_old_model() {
    let folder = Folder::with(&[("d", &noise(200)), ("m", "old")]);
    // Past the limit on a file's size, a write fails as on a full disk. Unless ignored, the signal kills.
    let failed = folder.shell("trap '' XFSZ; ulimit -f 1; karush train d m");
    assert_eq!(
        (failed.code, folder.read("m"), folder.names()),
        (Some(2), "old".into(), vec!["d".into(), "m".into()])
    );
    assert_contains(failed.err, "error: m: File too large");

    let killed = folder.shell("ulimit -c 0; ulimit -f 1; karush train d m; kill -l $?");
    assert_eq!((killed.out.trim(), folder.read("m")), ("XFSZ", "old".into()));
}

#[test]
fn bad_data_or_a_time_limit_leaves_the_old_model() {
    let folder = Folder::with(&[("bad", "1 1:x\n"), ("d", &noise(3000)), ("m", "old")]);
    folder.refuses("train bad m", "bad: line 1");
    let stopped = folder.report("train --time-limit 0 d m", 1);
    assert_eq!((&stopped["status"], &stopped["solved"]), (&"time-limit".into(), &0.into()));
    assert_eq!(folder.read("m"), "old");
}

#[test]
fn ctrl_c_stops_training_with_a_report() {
    let folder = Folder::with(&[("d", &noise(30_000)), ("m", "old")]);
    let mut command = folder.command("train --json -g 100 -c 1e6 -m 1 d m");
    let child = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let catches_interrupts = || {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        u64::from_str_radix(caught.trim(), 16).unwrap() & 2 != 0 || status.contains("zombie")
    };
    while !catches_interrupts() {
        std::thread::yield_now();
    }
    folder.shell(&format!("kill -INT {}", child.id()));
    let output = child.wait_with_output().unwrap();
    assert_contains(String::from_utf8_lossy(&output.stdout), "\"status\":\"interrupted\"");
    assert_eq!((output.status.code(), folder.read("m")), (Some(1), "old".into()));
}

#[test]
fn a_full_device_is_an_error_and_a_closed_pipe_is_not() {
    let folder = Folder::with(&[("d", &noise(20_000)), ("iris.csv", IRIS)]);
    for script in [
        "karush scale d > /dev/full",
        "karush train iris.csv > /dev/full",
        "karush predict iris.csv *.json /dev/full",
    ] {
        let run = folder.shell(script);
        assert_eq!(run.code, Some(2), "{script}");
        assert_contains(run.err, "No space left on device");
    }
    let run = folder.shell("(karush scale d; echo \"exit $?\" >&2) | head -n 1");
    assert_eq!((run.out.lines().count(), run.err.as_str()), (1, "exit 0\n"));
}

#[test]
fn saving_keeps_links_and_permissions() {
    let folder = Folder::with(&[("d", TEXTBOOK), ("real", "old")]);
    fs::set_permissions(folder.path("real"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real", folder.path("link")).unwrap();
    assert_eq!(folder.shell("gzip < d | karush train -q - link").code, Some(0));
    assert_contains(folder.read("real"), "svm_type c_svc");
    assert_eq!(fs::metadata(folder.path("real")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_failed_scaling_leaves_the_old_ranges() {
    let folder = Folder::with(&[("d", TEXTBOOK), ("ranges", "old")]);
    folder.refuses("scale -s ranges -o /dev/full d", "No space left");
    folder.refuses("scale -s ranges -o ranges d", "a file each");
    assert_eq!(folder.read("ranges"), "old");
}

#[test]
fn a_full_disk_leaves_a_linked_file_whole_and_descriptor_one_is_standard_output() {
    let folder = Folder::with(&[("d", &noise(200)), ("m", "old")]);
    let failed = folder.shell("ln m twin; trap '' XFSZ; ulimit -f 1; karush train d m");
    assert_eq!((failed.code, folder.read("twin")), (Some(2), "old".into()));
    folder.shell("(echo first; karush train d /dev/fd/1; echo last) > log");
    let log = folder.read("log");
    assert!(log.starts_with("first\nsvm_type") && log.ends_with("\nlast\n"), "{log}");
}
