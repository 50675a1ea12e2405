//! End-to-end tests: the built operator in the sandbox. They are one program, so that they can
//! share control planes. `docs/sandbox.md` says how to write one.

pub mod support;

mod bootstrap;
mod borrowed;
mod classes;
mod commands;
mod crashes;
mod deletion;
mod doctor;
mod drift;
mod driver;
mod faults;
mod first_storage;
mod flags;
mod gitops;
mod iam;
mod jobs;
mod leadership;
mod network;
mod observability;
mod provisioner;
mod recovery;
mod renames;
mod settings;
mod sharing;
mod upgrade;
mod volumes;
