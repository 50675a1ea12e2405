//! The operator's log, on stderr.

use std::io::{IsTerminal, stderr};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn init(format: Option<LogFormat>) {
    let is_text = format.map_or_else(|| stderr().is_terminal(), |f| f == LogFormat::Text);
    let lines = fmt::layer()
        .with_writer(stderr)
        .with_target(false)
        .with_ansi(console::colors_enabled_stderr())
        .log_internal_errors(false);
    let lines = match is_text {
        true => lines.boxed(),
        false => lines
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    let level = EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .from_env_lossy();
    // The AWS and Kubernetes clients log requests, keys and tokens, so they are never heard.
    let ours = filter_fn(|event| event.target().starts_with(env!("CARGO_CRATE_NAME")));
    tracing_subscriber::registry()
        .with(lines)
        .with(level)
        .with(ours)
        .init();
}
