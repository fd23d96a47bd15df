//! Timing a whole process, and finding its peak memory.

use std::fmt;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::Result;

/// Runs are repeated until this much time has gone into them, or there are `MOST_RUNS`.
const BUDGET: Duration = Duration::from_secs(1);
const MOST_RUNS: usize = 200;

/// One run of a program, and how to tell that it did the work.
#[derive(Default)]
pub struct Job<'a> {
    /// With the program first.
    pub words: Vec<String>,
    pub input: &'a str,
    /// Text that its output must hold.
    pub proof: &'a str,
    /// A server is timed up to that text, and only then hung up on.
    pub is_server: bool,
}

pub struct Figure {
    median: Duration,
    peak_kibibytes: u64,
    bytes_on_disk: Option<u64>,
}

impl Figure {
    /// `prepare` comes before each run, and is not timed. `command` starts a program in its home.
    pub fn of(
        job: &Job<'_>,
        command: impl Fn(&str) -> Command,
        prepare: impl Fn() -> Result<()>,
    ) -> Result<Self> {
        // A child's peak includes that of whoever started it, so a small program has to do that.
        let report = tempfile::NamedTempFile::new()?;
        let mut watched = command("time");
        watched.args(["-f", "%M", "-o"]).arg(report.path()).args(&job.words);
        prepare()?;
        job.run(watched)?;

        let mut times = Vec::new();
        while times.len() < MOST_RUNS && times.iter().sum::<Duration>() < BUDGET {
            let mut plain = command(&job.words[0]);
            plain.args(&job.words[1..]);
            prepare()?;
            times.push(job.run(plain)?);
        }
        Ok(Self {
            median: median(times),
            peak_kibibytes: last_number(report.path())?,
            bytes_on_disk: None,
        })
    }

    pub fn middle_of(mut figures: Vec<Self>) -> Option<Self> {
        figures.sort_by_key(|figure| figure.median);
        let middle = figures.len() / 2;
        figures.into_iter().nth(middle)
    }

    pub fn with_disk(self, bytes: u64) -> Self {
        Self { bytes_on_disk: Some(bytes), ..self }
    }

    /// How many times as long it took.
    pub fn against(&self, other: &Self) -> f64 {
        self.median.div_duration_f64(other.median)
    }
}

impl Job<'_> {
    pub fn run(&self, mut command: Command) -> Result<Duration> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let started = Instant::now();
        let mut child = command.spawn().map_err(|cause| format!("{command:?}: {cause}"))?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipes")?;
        input.write_all(self.input.as_bytes())?;
        let connection = self.is_server.then_some(input);

        let mut lines = BufReader::new(output).lines().map_while(std::io::Result::ok);
        let is_proven = self.proof.is_empty() || lines.any(|line| line.contains(self.proof));
        let answered = started.elapsed();
        drop(connection);
        lines.for_each(drop);
        if !child.wait()?.success() || !is_proven {
            return Err(
                format!("{:?} failed, or did not print {:?}", self.words, self.proof).into()
            );
        }
        Ok(if self.is_server { answered } else { started.elapsed() })
    }
}

fn last_number(report: &Path) -> Result<u64> {
    Ok(std::fs::read_to_string(report)?.lines().last().unwrap_or_default().parse()?)
}

pub fn in_words(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.2} s"),
        seconds @ 0.1.. => format!("{:.0} ms", seconds * 1e3),
        seconds => format!("{:.1} ms", seconds * 1e3),
    }
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times.get(times.len() / 2).copied().unwrap_or_default()
}

/// How long `command` takes with this input. Fails unless it exits with 0 or with `other_status`.
pub fn time(command: &mut Command, input: &str, other_status: Option<i32>) -> Result<Duration> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let started = Instant::now();
    let mut child = command.spawn().map_err(|cause| format!("{command:?}: {cause}"))?;
    child.stdin.take().ok_or("no pipe")?.write_all(input.as_bytes())?;
    let output = child.wait_with_output()?;
    let taken = started.elapsed();
    if output.status.success() || output.status.code() == other_status {
        Ok(taken)
    } else {
        Err(format!("{:?}: {}", command.get_args(), String::from_utf8_lossy(&output.stderr)).into())
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}, {} MB",
            in_words(self.median),
            self.peak_kibibytes * 1024 / 1_000_000
        )?;
        self.bytes_on_disk
            .map_or(Ok(()), |bytes| write!(formatter, "; {} MB on disk", bytes / 1_000_000))
    }
}
