//! What the commands share in talking to a person. Results go to stdout, all else to stderr.
//!
//! For colour use [`style`], which adds none unless the stream is a terminal and `NO_COLOR` is unset.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use console::style;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

#[derive(clap::Args, Clone, Copy, Debug)]
pub struct Output {
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq)]
enum Format {
    #[default]
    Text,
    Json,
}

impl Output {
    pub fn is_json(self) -> bool {
        self.output == Format::Json
    }

    /// Text that a person must see before a question, whatever the output is for.
    pub fn preview(self, text: impl Display) -> Result<()> {
        match self.output {
            Format::Text => print(text)?,
            Format::Json => note(text),
        }
        Ok(())
    }

    /// Prints `value` as JSON, or else what `text` makes of it.
    pub fn print<T: Serialize>(self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        match self.output {
            Format::Text => print(text(value).trim_end()),
            Format::Json => print_json(value),
        }
    }
}

#[derive(clap::Args, Clone, Copy, Debug)]
pub struct Consent {
    /// Do not ask before making changes
    #[arg(short, long)]
    yes: bool,
}

impl Consent {
    /// Fails unless `--yes` was given or a person answers yes.
    pub fn ask(self, question: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            bail!("nothing was changed, as there is no terminal to ask on: pass --yes to go ahead");
        }
        write!(io::stderr(), "{question} [y/N] ")?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        match answer.trim().to_ascii_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => bail!("cancelled: nothing was changed"),
        }
    }
}

/// Prints a line. A reader that has gone, such as `head`, is no error.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)?)
}

/// Prints a line that is not part of the result.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Text from the cluster or from AWS must not steer the terminal.
pub fn plain(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
}

/// Shows only on a terminal, until it is dropped.
pub fn spinner(message: impl Into<String>) -> ProgressBar {
    let spinner = ProgressBar::new_spinner()
        .with_message(message.into())
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

/// Says what a long wait is for, in a log too.
pub fn progress(message: String) -> ProgressBar {
    if !io::stderr().is_terminal() {
        note(format_args!("{message}."));
    }
    let bar = spinner(message);
    if let Ok(style) = ProgressStyle::with_template("{spinner} {msg} {prefix} ({elapsed})") {
        bar.set_style(style);
    }
    bar
}

/// Columns, as kubectl prints them.
pub fn table(rows: &[Vec<String>]) -> String {
    let rows = Vec::from_iter(rows.iter().map(|row| Vec::from_iter(row.iter().map(plain))));
    let width = |column| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|it: &String| console::measure_text_width(it))
            .max()
    };
    let widths = Vec::from_iter((0..).map_while(width));
    let line = |row: &Vec<String>| {
        let cells = (row.iter().zip(&widths))
            .map(|(cell, width)| console::pad_str(cell, *width, console::Alignment::Left, None));
        Vec::from_iter(cells).join("   ").trim_end().to_owned()
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}
