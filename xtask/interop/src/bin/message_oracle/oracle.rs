//! Talking to `MessageOracle.java`.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::Stdio;
use std::{fmt, thread};

use anyhow::{Context, Result, bail, ensure};
use kafka_wire::ApiKey;
use xtask::kafka::{Jvm, Version};
use xtask::process::Child;

use super::subject::Subject;

pub struct Question {
    pub subject: Subject,
    pub version: i16,
    /// The version to transcode to.
    pub other: i16,
    pub input: Input,
}

pub enum Input {
    /// Java makes a message from this seed.
    Random(i64),
    /// The same, with every field set in few bytes.
    Small(i64),
    /// Java reads this header and body.
    Read(Vec<u8>),
}

pub struct Answer {
    /// Header and body, as Java writes them.
    pub frame: Vec<u8>,
    /// The body in the other version, unless Java refuses.
    pub transcoded: Option<Vec<u8>>,
    pub json: serde_json::Value,
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {} ", self.subject, self.version, self.other)?;
        match &self.input {
            Input::Random(seed) => write!(f, "random {seed}"),
            Input::Small(seed) => write!(f, "small {seed}"),
            Input::Read(frame) => write!(f, "read {}", hex::encode(frame)),
        }
    }
}

pub struct Oracle(Jvm);

impl Oracle {
    pub fn new(release: Version) -> Result<Self> {
        let dir = xtask::peers::dir().join("java");
        let sources = ["MessageOracle.java", "MessageFiller.java"].map(|name| dir.join(name));
        Ok(Self(Jvm::new(release)?.compile(&sources)?))
    }

    pub fn release(&self) -> Version {
        self.0.version()
    }

    /// Each API with its oldest and newest version.
    pub fn apis(&self) -> Result<Vec<(ApiKey, (i16, i16))>> {
        let mut answer = String::new();
        self.exchange(&["apis"], |_, line| answer = line.into())?;
        let api = |text: &str| match text.split(':').collect::<Vec<_>>()[..] {
            [key, min, max] => Ok((ApiKey::new(key.parse()?), (min.parse()?, max.parse()?))),
            _ => bail!("Java listed {text:?} as an API"),
        };
        answer.split(' ').map(api).collect()
    }

    pub fn ask(
        &self,
        questions: &[Question],
        mut each: impl FnMut(&Question, Result<Answer>),
    ) -> Result<()> {
        self.exchange(questions, |question, line| each(question, answer(line)))
    }

    fn exchange<Q: fmt::Display + Sync>(
        &self,
        questions: &[Q],
        mut each: impl FnMut(&Q, &str),
    ) -> Result<()> {
        let mut java = self.0.command("MessageOracle")?;
        let mut child = Child::spawn(java.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let mut input = BufWriter::new(child.take_stdin().context("no pipe to Java")?);
        let output = BufReader::new(child.take_stdout().context("no pipe from Java")?);
        thread::scope(|scope| {
            // If this fails, answers go missing, which is reported below.
            scope.spawn(move || questions.iter().try_for_each(|line| writeln!(input, "{line}")));
            let mut answered = 0;
            for (question, line) in questions.iter().zip(output.lines()) {
                each(question, &line?);
                answered += 1;
            }
            ensure!(answered == questions.len(), "Java stopped at {}", questions[answered]);
            Ok(())
        })
    }
}

fn answer(line: &str) -> Result<Answer> {
    let (frame, transcoded, json) = match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
        [frame, transcoded, json] if frame != "failed" => (frame, transcoded, json),
        _ => bail!("Java answered {line:?}"),
    };
    Ok(Answer {
        frame: hex::decode(frame)?,
        transcoded: (transcoded != "refused").then(|| hex::decode(transcoded)).transpose()?,
        json: serde_json::from_str(json)?,
    })
}
