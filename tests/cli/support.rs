//! Runs the binary in a scratch folder.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

/// The value of `SHOP_TOKEN` in every command's environment.
pub const SECRET: &str = "sk9Zq81LmX4vT7pw";

/// A working directory for the binary.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The binary with these arguments, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pysolate-wasm"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).env("SHOP_TOKEN", SECRET);
        command.env("XDG_STATE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("state"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Saves the source as `main.py`, and gives the command that runs it.
    pub fn program(&self, source: impl AsRef<[u8]>, flags: &str) -> Command {
        self.write("main.py", source).command(&format!("run main.py {flags}"))
    }

    pub fn start(&self, source: impl AsRef<[u8]>, flags: &str) -> Running {
        Running::start(&mut self.program(source, flags))
    }

    pub fn run(&self, source: impl AsRef<[u8]>, flags: &str) -> Ended {
        self.start(source, flags).finish()
    }
}

/// Runs a program that needs no other file.
pub fn run(source: impl AsRef<[u8]>, flags: &str) -> Ended {
    Folder::new().run(source, flags)
}

pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    /// Waits for a line of standard output, and reads nothing beyond it.
    pub fn line(&mut self) -> String {
        let (mut line, mut byte) = (Vec::new(), [0]);
        while self.0.stdout.as_mut().unwrap().read(&mut byte).unwrap() == 1 && byte != *b"\n" {
            line.extend(byte);
        }
        String::from_utf8(line).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    /// Ends standard input, and waits.
    pub fn finish(self) -> Ended {
        let output = self.0.wait_with_output().unwrap();
        Ended {
            code: output.status.code().expect("no signal kills the binary"),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            bytes: output.stdout,
        }
    }

    /// Waits with standard input still open.
    pub fn wait(mut self) -> Ended {
        let _open = self.0.stdin.take();
        self.finish()
    }
}

pub struct Ended {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Standard output, exactly.
    pub bytes: Vec<u8>,
}

impl Ended {
    /// Asserts success, exactly this output, and nothing on standard error.
    #[track_caller]
    pub fn prints(&self, expected: &str) {
        assert_eq!((self.code, &*self.stderr, &*self.stdout), (0, "", expected));
    }

    /// Asserts the status, and that standard error holds each of the phrases.
    #[track_caller]
    pub fn fails(&self, code: i32, phrases: &[&str]) -> &Self {
        assert_eq!(self.code, code, "{}", self.stderr);
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "no {phrase:?} in:\n{}", self.stderr);
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect(&self.stderr)
    }
}
