use efs_operator_planner::model::AwsRead;
use tokio::time::sleep;

use super::*;

const HOUR: Duration = Duration::from_secs(3600);
const READ: Read = Read::Aws(AwsRead::Account {});

fn plan(polls: &[Read]) -> Plan<()> {
    Plan {
        unread: Vec::new(),
        reads: Default::default(),
        steps: Vec::new(),
        polls: polls.iter().cloned().collect(),
        expires: None,
        must_record_first: false,
        outcome: (),
    }
}

/// Ends a pass, sleeps until the next timer, and gives the seconds that took.
async fn pause_after(
    schedule: &mut Schedule,
    polls: &[Read],
    failed: &BTreeMap<Read, Fault>,
) -> f64 {
    schedule.pass_ended(&plan(polls), failed);
    let pause = schedule.next(None);
    sleep(pause).await;
    schedule.start_rechecks(&mut Freshness::new(Duration::ZERO), false);
    assert!(schedule.is_pass_due());
    pause.as_secs_f64()
}

#[tokio::test(start_paused = true)]
async fn polls_start_early_keep_one_period_and_slow_down_when_overdue() {
    let (mut schedule, mut pauses) = (Schedule::new(HOUR), Vec::new());
    for _ in 0..305 {
        pauses.push(pause_after(&mut schedule, &[READ], &BTreeMap::new()).await);
    }
    assert_eq!(pauses[..7], [0.1, 0.1, 0.2, 0.4, 0.8, 1.0, 1.0]);
    assert_eq!((pauses[300], pauses[304]), (1.0, 60.0));
}

#[tokio::test(start_paused = true)]
async fn a_failed_read_backs_off_however_many_passes_come_between() {
    let failed = BTreeMap::from([(READ, Fault::new(FaultKind::Denied, "", "", ""))]);
    let mut schedule = Schedule::new(HOUR);
    for most in [1.0, 2.0, 4.0, 8.0] {
        let news = [(); 3].map(|()| schedule.pass_ended(&plan(&[]), &failed).len());
        assert_eq!(news, [1, 0, 0]);
        let pause = pause_after(&mut schedule, &[], &failed).await;
        assert!((0.85 * most..=most).contains(&pause), "{pause}");
    }
    let first_poll = pause_after(&mut schedule, &[READ], &BTreeMap::new()).await;
    assert_eq!(first_poll, 0.1, "once it has recovered");
}

#[tokio::test(start_paused = true)]
async fn a_poll_gives_way_while_aws_is_busy_and_a_change_does_not() {
    let mut schedule = Schedule::new(HOUR);
    schedule.pass_ended(&plan(&[READ]), &BTreeMap::new());
    sleep(POLL).await;
    schedule.start_rechecks(&mut Freshness::new(Duration::ZERO), true);
    assert!(!schedule.is_pass_due() && schedule.next(None) <= POLL);
    schedule.ask_for_pass();
    assert!(schedule.is_pass_due());
}

#[tokio::test(start_paused = true)]
async fn the_resyncs_of_a_restarted_fleet_stay_under_five_calls_a_second() {
    let (queue, mut freshness) = (timing::resync_limiter(), Freshness::new(Duration::ZERO));
    let waits = [(); 300].map(|()| {
        let mut schedule = Schedule::new(Duration::from_secs(1));
        schedule.start_with_resync();
        schedule.start_resync(&mut freshness, &queue, 10);
        schedule.next(None).as_secs()
    });
    assert_eq!(waits[..4], [0; 4]);
    assert!(waits[299] > 300 * 10 / 5, "{}", waits[299]);
}

#[tokio::test(start_paused = true)]
async fn repairs_that_are_undone_at_once_slow_down() {
    let (mut schedule, start) = (Schedule::new(HOUR), Instant::now());
    for _ in 0..51 {
        schedule.took_steps = true;
        schedule.pass_ended(&plan(&[]), &BTreeMap::new());
        schedule.ask_for_pass();
        sleep(schedule.next(None)).await;
    }
    assert_eq!(start.elapsed().as_secs(), 60);
}
