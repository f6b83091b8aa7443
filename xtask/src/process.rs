//! Running other programs, with errors that say which one failed and why.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{self, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Context, Error, Result, anyhow, ensure};

use crate::cleanup::leftovers;

/// `cargo`, run in the root of the checkout.
pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(crate::root());
    // `cargo run` describes xtask's own package in these. Build scripts that watch them would be
    // run again each time that a build from the shell and one from here take turns.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

/// Makes a cargo command compile with `rustflags`, and gives the folder of its profiles' folders.
pub fn set_rustflags(cargo: &mut Command, rustflags: &[&str]) -> Result<PathBuf> {
    // Naming the platform keeps the flags away from build scripts and procedural macros.
    let host = rustc(&["--print", "host-tuple"])?;
    cargo.args(["--target", &host]).env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"));
    Ok(crate::target_dir().join(host))
}

/// What `rustc` answers to `args`, trimmed.
pub fn rustc(args: &[&str]) -> Result<String> {
    Ok(output(Command::new("rustc").args(args))?.trim().to_owned())
}

/// Runs `command` to its end on this terminal. Any status but 0 is an error.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().map_err(|error| cannot_start(command, error))?;
    ensure!(status.success(), "`{}` ended with {status}", describe(command));
    Ok(())
}

/// Runs `command` quietly and returns its standard output. An error quotes the end of what it
/// printed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| cannot_start(command, error))?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    ensure!(
        output.status.success(),
        "`{}` ended with {}\n{}{}",
        describe(command),
        output.status,
        tail(&stdout, 30),
        tail(&String::from_utf8_lossy(&output.stderr), 60),
    );
    Ok(stdout)
}

/// The last `lines` lines of `text`, indented, with control characters escaped.
pub fn tail(text: &str, lines: usize) -> String {
    let mut quoted = String::new();
    for line in text.lines().skip(text.lines().count().saturating_sub(lines)) {
        quoted.push_str("    ");
        for character in line.chars() {
            if character.is_control() && character != '\t' {
                quoted.extend(character.escape_default());
            } else {
                quoted.push(character);
            }
        }
        quoted.push('\n');
    }
    quoted
}

/// Asks `check` a few times a second until it has an answer. `what` completes "waiting for".
pub fn wait_for<T>(
    what: &str,
    timeout: Duration,
    mut check: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(answer) = check()? {
            return Ok(answer);
        }
        ensure!(start.elapsed() < timeout, "gave up after {timeout:?} waiting for {what}");
        thread::sleep((start.elapsed() / 10).clamp(MIN_PAUSE, MAX_PAUSE));
    }
}

const MIN_PAUSE: Duration = Duration::from_millis(10);
const MAX_PAUSE: Duration = Duration::from_millis(200);

/// The signals that tests send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// SIGTERM: asks for a clean shutdown.
    Terminate,
    /// SIGKILL: a crash.
    Kill,
    /// SIGSTOP: freezes the process.
    Stop,
    /// SIGCONT: thaws it.
    Continue,
}

/// Signals the process `id`, which the caller must know to be its own and still there.
pub fn send_signal(id: u32, signal: Signal) -> Result<()> {
    let number = match signal {
        Signal::Terminate => libc::SIGTERM,
        Signal::Kill => libc::SIGKILL,
        Signal::Stop => libc::SIGSTOP,
        Signal::Continue => libc::SIGCONT,
    };
    // Zero and negative ids would address whole process groups.
    let id = i32::try_from(id).ok().filter(|&id| id > 0).context("not a process id")?;
    // SAFETY: `kill` takes two integers and touches no memory.
    let result = unsafe { libc::kill(id, number) };
    ensure!(result == 0, "cannot signal process {id}: {}", io::Error::last_os_error());
    Ok(())
}

/// A program running in the background. It is killed on drop, and on Ctrl-C.
#[derive(Debug)]
pub struct Child {
    inner: process::Child,
    program: String,
}

impl Child {
    /// Starts `command`.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let mut leftovers = leftovers();
        let inner = command.spawn().map_err(|error| cannot_start(command, error))?;
        leftovers.processes.push(inner.id());
        Ok(Self { inner, program: describe(command) })
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.inner.id()
    }

    /// Takes the pipe to its standard input, if that is [`Stdio::piped`].
    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.inner.stdin.take()
    }

    /// Takes the pipe from its standard output, if that is [`Stdio::piped`].
    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.inner.stdout.take()
    }

    /// Sends `signal`. It is an error if the program has already ended.
    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        match self.status()? {
            Some(status) => Err(anyhow!("`{}` had already ended with {status}", self.program)),
            None => send_signal(self.id(), signal),
        }
    }

    /// How it ended, or `None` while it runs.
    pub fn status(&mut self) -> Result<Option<ExitStatus>> {
        // Once the process is reaped its id may be given to another, so it must leave the list.
        let mut leftovers = leftovers();
        let status = self.inner.try_wait()?;
        if status.is_some() {
            leftovers.processes.retain(|&id| id != self.inner.id());
        }
        Ok(status)
    }

    /// Waits for it to end.
    pub fn wait(&mut self, timeout: Duration) -> Result<ExitStatus> {
        wait_for(&format!("`{}` to end", self.program), timeout, || self.status())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.inner.kill();
        leftovers().processes.retain(|&id| id != self.inner.id());
        let _ = self.inner.wait();
    }
}

/// Sends both of `command`'s outputs to the end of the file at `path`.
pub fn log_to<'a>(command: &'a mut Command, path: &Path) -> Result<&'a mut Command> {
    let log = File::options().create(true).append(true).open(path);
    let log = log.with_context(|| format!("cannot open {}", path.display()))?;
    Ok(command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log))
}

fn describe(command: &Command) -> String {
    let is_jvm_option = |arg: &&OsStr| {
        let arg = arg.to_string_lossy();
        command.get_program() == "java" && (arg.starts_with("-X") || arg.starts_with("-D"))
    };
    let args = command.get_args().filter(|arg| !is_jvm_option(arg));
    let words = [command.get_program()].into_iter().chain(args).map(OsStr::to_string_lossy);
    words.collect::<Vec<_>>().join(" ")
}

fn cannot_start(command: &Command, error: io::Error) -> Error {
    let program = command.get_program().to_string_lossy();
    let remedy = match &*program {
        "java" | "javac" | "jar" => "a JDK, 17 or later (Debian: default-jdk-headless)",
        "mvn" => "Apache Maven (Debian: maven)",
        "go" | "gofmt" => "Go (https://go.dev/doc/install)",
        "python3" => "Python 3 with venv (Debian: python3-venv)",
        "node" => "Node.js (Debian: nodejs)",
        "micromamba" => "micromamba (https://mamba.readthedocs.io)",
        _ => "it",
    };
    match error.kind() {
        io::ErrorKind::NotFound => anyhow!("`{program}` was not found: install {remedy}"),
        _ => anyhow!("cannot start `{program}`: {error}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_quotes_the_output_as_text() {
        let error = output(Command::new("sh").args(["-c", r"printf 'a\033b' >&2; exit 3"]));
        let message = error.unwrap_err().to_string();
        assert!(message.ends_with("exit status: 3\n    a\\u{1b}b\n"), "{message}");
    }

    #[test]
    fn an_ended_child_is_not_signalled() {
        let mut child = Child::spawn(Command::new("sleep").arg("60")).unwrap();
        child.signal(Signal::Terminate).unwrap();
        assert!(!child.wait(Duration::from_secs(30)).unwrap().success());
        assert!(child.signal(Signal::Kill).is_err());
    }
}
