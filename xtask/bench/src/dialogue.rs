//! A program that answers each line of input with a line of numbers.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use xtask::process::{self, Child};

/// Dropping it kills the program.
pub struct Dialogue {
    pub child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Dialogue {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut child = Child::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let input = child.take_stdin().context("no pipe to the peer")?;
        let output = BufReader::new(child.take_stdout().context("no pipe from the peer")?);
        Ok(Self { child, input, output })
    }

    /// Keeps all of the program's threads on these cores.
    pub fn pin_to(&self, cores: &str) -> Result<()> {
        let id = self.child.id().to_string();
        process::output(Command::new("taskset").args(["-apc", cores, &id])).map(drop)
    }

    pub fn ask<const N: usize>(&mut self, question: &str) -> Result<[u64; N]> {
        let numbers = self.ask_for_list(question)?;
        numbers.try_into().map_err(|numbers| anyhow!("it printed {numbers:?}, not {N} numbers"))
    }

    pub fn ask_for_list(&mut self, question: &str) -> Result<Vec<u64>> {
        self.input.write_all(format!("{question}\n").as_bytes())?;
        let mut line = String::new();
        self.output.read_line(&mut line)?;
        match line.split_whitespace().map(str::parse).collect() {
            Ok(numbers) if line.ends_with('\n') => Ok(numbers),
            _ => bail!("it printed {line:?}; its exit status is {:?}", self.child.status()?),
        }
    }
}
