//! What Linux says of a process, and of the machine.

use std::fs;

use anyhow::{Context, Result};

/// `/proc` counts time in hundredths of a second on every architecture that Kubernetes runs on.
const TICKS_PER_SECOND: f64 = 100.0;

/// What it has allocated: all that is resident but its code, which the kernel may drop and reload.
pub fn allocated_mib(process: u32) -> Result<f64> {
    mib(&format!("/proc/{process}/status"), "RssAnon")
}

fn resident_mib(process: u32) -> Result<f64> {
    mib(&format!("/proc/{process}/status"), "VmRSS")
}

/// The most that has ever been resident, the program's own code included.
pub fn peak_mib(process: u32) -> Result<f64> {
    mib(&format!("/proc/{process}/status"), "VmHWM")
}

/// With its children. A process that has just ended counts for nothing.
pub fn family_resident_mib(parent: u32) -> Result<f64> {
    const PARENT: usize = 4;
    let names = fs::read_dir("/proc")?
        .flatten()
        .map(|entry| entry.file_name());
    let family = names
        .filter_map(|name| name.to_str()?.parse().ok())
        .filter(|id| *id == parent || stat(*id, PARENT).is_ok_and(|it| it == parent));
    Ok(family.filter_map(|id| resident_mib(id).ok()).sum())
}

pub fn cpu_seconds(process: u32) -> Result<f64> {
    const USER: usize = 14;
    const SYSTEM: usize = 15;
    Ok(f64::from(stat(process, USER)? + stat(process, SYSTEM)?) / TICKS_PER_SECOND)
}

pub fn hardware() -> Result<String> {
    let cores = std::thread::available_parallelism()?;
    let model = field("/proc/cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.into());
    let gib = mib("/proc/meminfo", "MemTotal")? / 1024.0;
    Ok(format!("{cores} cores of {model}, {gib:.0} GiB"))
}

/// A field of `/proc/PID/stat`, numbered as in proc(5). The second, the name, may hold spaces.
fn stat(process: u32, number: usize) -> Result<u32> {
    let text = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let after_name = text.rsplit(") ").next().unwrap_or_default();
    let value = after_name.split(' ').nth(number - 3);
    Ok(value.context("a process's stat is cut short")?.parse()?)
}

fn mib(path: &str, name: &str) -> Result<f64> {
    Ok(field(path, name)?.trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}

fn field(path: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    let found = fields.find(|(key, _)| key.trim() == name);
    let (_, value) = found.with_context(|| format!("{path} lacks {name}"))?;
    Ok(value.trim().to_owned())
}
