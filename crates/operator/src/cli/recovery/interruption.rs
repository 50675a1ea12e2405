//! Ctrl-C, SIGTERM and a closed terminal.

use std::sync::Once;

use anyhow::{Context, Result, anyhow};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Mutex;

use super::AGAIN;
use crate::cli::terminal;

/// Held while there is something to clean up.
static UNTIDY: Mutex<()> = Mutex::const_new(());

/// Cleans up after `work`, also if it fails or is interrupted.
pub async fn tidily<T>(
    work: impl Future<Output = Result<T>>,
    clean_up: impl Future<Output = Result<()>>,
) -> Result<T> {
    static LISTENING: Once = Once::new();
    let _untidy = UNTIDY.lock().await;
    LISTENING.call_once(|| drop(tokio::spawn(exit_when_tidy())));

    let ending = unless_interrupted(work).await;
    let _spinner = terminal::spinner("Removing what was temporary");
    let cleaned = unless_interrupted(clean_up)
        .await
        .context("cannot remove what was temporary: run this again");
    if let (Err(_), Err(error)) = (&ending, &cleaned) {
        let error = terminal::plain(format!("{error:#}"));
        terminal::note(format_args!("note: {error}"));
    }
    ending.and_then(|it| cleaned.map(|()| it))
}

/// Tokio never gives a signal back its default, so without this the rest of a command would ignore it.
async fn exit_when_tidy() -> Result<()> {
    loop {
        next_signal().await?;
        if UNTIDY.try_lock().is_ok() {
            terminal::note(format_args!("error: interrupted. {AGAIN}"));
            std::process::exit(1);
        }
    }
}

async fn unless_interrupted<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        biased;
        heard = next_signal() => heard.and(Err(anyhow!("interrupted. {AGAIN}"))),
        ending = Box::pin(work) => ending,
    }
}

async fn next_signal() -> Result<()> {
    let (mut interrupt, mut terminate, mut hang_up) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
        signal(SignalKind::hangup())?,
    );
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hang_up.recv() => Ok(()),
    }
}
