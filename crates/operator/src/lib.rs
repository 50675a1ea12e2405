//! The `efs-operator` program. It observes and acts; every decision is the planner's.

mod aws;
pub mod cli;
mod controller;
mod facts;
mod files;
mod k8s;
mod limiter;
mod listing;
mod runtime;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in one object's pass must not take shared state from the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
