//! The operator's log, on stderr.

use std::io::{IsTerminal, stderr};

use tracing::level_filters::LevelFilter;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

/// The parts of the libraries that tell where credentials come from and how each request goes. Other
/// parts quote requests, replies, configuration files or the output of a credential plugin.
const LIBRARIES: &[&str] = &[
    "aws_config",
    "aws_sdk_",
    "aws_smithy_runtime::client",
    "hyper_util::client::legacy::connect",
    "kube_client::client::builder",
];
/// Their messages can quote a reply that holds a token.
const QUOTING: &[&str] = &["aws_config::login", "aws_config::sso::token"];
/// A library's line with any other field is dropped: it may hold a key, or an error that quotes one.
const HARMLESS_FIELDS: &[&str] = &[
    "message",
    "context",
    "endpoint_prefix",
    "profile",
    "provider",
    "request_id",
];

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn init(format: Option<LogFormat>, with_libraries: bool) {
    let is_text = format.map_or_else(|| stderr().is_terminal(), |f| f == LogFormat::Text);
    let lines = fmt::layer()
        .with_writer(stderr)
        .with_target(with_libraries)
        .with_ansi(console::colors_enabled_stderr())
        .log_internal_errors(false);
    let lines = match is_text {
        true => lines.boxed(),
        false => lines
            .json()
            .flatten_event(true)
            .with_span_list(with_libraries)
            .boxed(),
    };
    let level = EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .from_env_lossy();
    let libraries = LIBRARIES.iter().filter(|_| with_libraries);
    let level = libraries
        .filter_map(|target| format!("{target}=debug").parse().ok())
        .fold(level, EnvFilter::add_directive);
    // Whatever RUST_LOG says, as the libraries can log requests, keys and tokens.
    let safe = filter_fn(move |line| {
        line.target().starts_with(env!("CARGO_CRATE_NAME")) || (with_libraries && is_harmless(line))
    });
    tracing_subscriber::registry()
        .with(lines)
        .with(level)
        .with(safe)
        .init();
}

fn is_harmless(line: &Metadata<'_>) -> bool {
    let mut fields = line.fields().iter();
    LIBRARIES.iter().any(|it| line.target().starts_with(it))
        && !QUOTING.iter().any(|it| line.target().starts_with(it))
        && *line.level() <= Level::DEBUG
        && (line.is_span() || fields.all(|field| HARMLESS_FIELDS.contains(&field.name())))
}
