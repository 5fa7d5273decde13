//! A scratch folder in which to run the command.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// Three points whose hard margin has w = (½, ½) and b = −2.
pub const TEXTBOOK: &str = "1 1:3 2:3\n1 1:4 2:3\n-1 1:1 2:1\n";
pub const IRIS: &str = include_str!("../../../../data/iris.csv");

pub struct Folder(TempDir);

pub struct Run {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_karush"));
        command.current_dir(self.0.path()).args(args.split_whitespace());
        command
    }

    pub fn run(&self, args: &str) -> Run {
        Run::of(&mut self.command(args))
    }

    /// Runs a shell script in which `karush` is the command.
    #[cfg(unix)]
    pub fn shell(&self, script: &str) -> Run {
        let script = format!("karush() {{ \"$KARUSH\" \"$@\"; }}; {script}");
        Run::of(
            Command::new("sh")
                .current_dir(self.0.path())
                .env("KARUSH", env!("CARGO_BIN_EXE_karush"))
                .args(["-c", &script]),
        )
    }

    /// The `--json` report of a run that ends with this exit status.
    #[track_caller]
    pub fn report(&self, args: &str, code: i32) -> Value {
        let run = Run::of(self.command(args).arg("--json"));
        assert_eq!(run.code, Some(code), "{args}: {}{}", run.out, run.err);
        serde_json::from_str(&run.out).unwrap()
    }

    #[track_caller]
    pub fn refuses(&self, args: &str, cause: &str) {
        let report = self.report(args, 2);
        assert_eq!(report["status"], "error");
        assert_contains(report["error"].as_str().unwrap(), cause);
    }
}

impl Run {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Compares a number, or a list of them, to a relative 1e-6.
#[track_caller]
pub fn assert_near(found: &Value, expected: &[f64]) {
    let found = found.as_array().cloned().unwrap_or_else(|| vec![found.clone()]);
    let near = |(found, expected): (&Value, &f64)| {
        (found.as_f64().unwrap() - expected).abs() <= 1e-6 * expected.abs().max(1.0)
    };
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(near),
        "{found:?} is not {expected:?}"
    );
}

/// One field of each object in a list.
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

pub fn dense(features: &svm::Features) -> Vec<Vec<f64>> {
    features.iter().map(|row| row.to_dense(features.columns())).collect()
}
