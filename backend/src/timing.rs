//! Where the time goes.

use std::time::{Duration, Instant};

/// The time of each phase, in the order in which they first ran.
///
/// A phase is named after its stage, as in `legal`, or after a part of one, as in `spill/next-use`. The verifiers are
/// the parts of `verify`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Times(Vec<(&'static str, Duration)>);

impl Times {
    /// Adds time to a phase.
    pub fn add(&mut self, phase: &'static str, time: Duration) {
        match self.0.iter_mut().find(|known| known.0 == phase) {
            Some(known) => known.1 += time,
            None => self.0.push((phase, time)),
        }
    }

    /// Each phase with its time.
    pub fn phases(&self) -> impl Iterator<Item = (&'static str, Duration)> {
        self.0.iter().copied()
    }

    /// The time of all phases.
    pub fn total(&self) -> Duration {
        self.phases().map(|phase| phase.1).sum()
    }
}

impl std::ops::AddAssign<&Times> for Times {
    fn add_assign(&mut self, other: &Times) {
        other.phases().for_each(|(phase, time)| self.add(phase, time));
    }
}

/// Divides time among phases, leaving no gaps. One that is not running costs a test and never reads the time.
#[derive(Debug, Default)]
pub struct Clock {
    last_lap: Option<Instant>,
    pub times: Times,
}

impl Clock {
    pub fn new(is_running: bool) -> Clock {
        Clock { last_lap: is_running.then(Instant::now), times: Times::default() }
    }

    /// Charges the time since the last lap to the phase that has just ended.
    #[inline]
    pub fn lap(&mut self, phase: &'static str) {
        if let Some(start) = self.last_lap {
            self.record(phase, start);
        }
    }

    #[cold]
    fn record(&mut self, phase: &'static str, start: Instant) {
        let now = Instant::now();
        self.times.add(phase, now - start);
        self.last_lap = Some(now);
    }
}
