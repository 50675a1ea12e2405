//! Random histories of an account and a cluster, played against the planner in memory.
//!
//! `HISTORIES=200000` runs more of them, and `FIRST_SEED=n HISTORIES=1` replays one.

mod aws;
mod clock;
mod cuts;
mod ending;
mod events;
mod kube;
mod mishaps;
mod mounting;
mod operator;
mod rules;
mod specs;
mod tenants;

use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, panic, thread};

use fastrand::Rng;
use operator::Simulation;

fn play(simulation: &mut Simulation, rng: &mut Rng) {
    for _ in 0..rng.usize(4..18) {
        events::happen(simulation, rng);
        tenants::act(simulation, rng);
        match rng.u8(..8) {
            0 => {}
            1 | 2 => simulation.settle(),
            _ => simulation.stumble(rng),
        }
    }
    ending::check(simulation);
}

#[test]
fn every_history_keeps_the_rules_and_ends_quiet() {
    let number =
        |name, default| env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let first: u64 = number("FIRST_SEED", 0);
    let end = first + number("HISTORIES", 2000);
    let [next, writes, provisioned, abandoned] = [first, 0, 0, 0].map(AtomicU64::new);
    let work = || {
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seed < end
        {
            let mut rng = Rng::with_seed(seed);
            let mut simulation = Simulation::new(events::environment(&mut rng));
            if panic::catch_unwind(panic::AssertUnwindSafe(|| play(&mut simulation, &mut rng)))
                .is_err()
            {
                next.store(end, Ordering::Relaxed);
                panic!("the history of seed {seed} failed:\n{}", simulation.story());
            }
            provisioned.fetch_add(simulation.provisioner.provisioned, Ordering::Relaxed);
            abandoned.fetch_add(simulation.provisioner.abandoned, Ordering::Relaxed);
            writes.fetch_add(simulation.writes, Ordering::Relaxed);
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let (histories, writes) = (end - first, writes.into_inner());
    let (provisioned, abandoned) = (provisioned.into_inner(), abandoned.into_inner());
    println!(
        "{histories} histories, {writes} writes, {provisioned} claims provisioned and {abandoned} abandoned"
    );
    assert!(
        histories < 100
            || (writes > 20 * histories && provisioned > histories / 4 && abandoned > 0),
        "the histories do too little to prove anything"
    );
}
