//! How a request reaches AWS: configuration, pacing, retries and faults.

mod codes;
pub mod config;
mod fault;
pub mod message;
pub mod service;
