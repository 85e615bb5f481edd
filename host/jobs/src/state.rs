//! The life of a job, from a guess to a value in Python. One function decides every transition.

/// Where a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JobState {
    Created,
    // Preparing: the program has not reached the call.
    Pending,
    CandidateReady,
    TentativeFailed,
    Cancelled,
    // Linearized: the program has made the call.
    Validating,
    Adopted,
    CanonicalRunning,
    // Materialized: the program has the outcome.
    Returned,
    Raised,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// Early work starts.
    Prepare,
    /// Early work succeeds.
    Finish,
    /// Early work fails.
    Fail,
    /// The job is given up, or its run ends.
    Cancel,
    /// The program reaches the call.
    Linearize,
    /// The candidate passes its checks.
    Adopt,
    /// There is no candidate, or it fails a check, so the tool is called now.
    Reject,
    /// The program receives a value.
    Return,
    /// The program receives an exception.
    Raise,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct IllegalTransition;

impl JobState {
    pub fn after(self, event: Event) -> Result<Self, IllegalTransition> {
        use JobState::*;
        Ok(match (self, event) {
            (Created, Event::Prepare) => Pending,
            (Pending, Event::Finish) => CandidateReady,
            (Pending, Event::Fail) => TentativeFailed,
            (Created | Pending | CandidateReady | TentativeFailed, Event::Linearize) => Validating,
            (Validating, Event::Adopt) => Adopted,
            (Validating, Event::Reject) => CanonicalRunning,
            (Adopted | CanonicalRunning, Event::Return) => Returned,
            (Adopted | CanonicalRunning, Event::Raise) => Raised,
            (Cancelled | Returned | Raised, _) => return Err(IllegalTransition),
            (_, Event::Cancel) => Cancelled,
            _ => return Err(IllegalTransition),
        })
    }

    /// Whether the job is a candidate that no call has claimed.
    pub fn is_preparing(self) -> bool {
        matches!(self, Self::Pending | Self::CandidateReady | Self::TentativeFailed)
    }
}

#[cfg(test)]
mod tests {
    use super::Event::*;
    use super::JobState::*;

    #[test]
    fn every_pair_of_state_and_event_has_the_expected_end() {
        let legal = [
            (Created, vec![(Prepare, Pending), (Linearize, Validating), (Cancel, Cancelled)]),
            (
                Pending,
                vec![(Finish, CandidateReady), (Fail, TentativeFailed), (Linearize, Validating), (Cancel, Cancelled)],
            ),
            (CandidateReady, vec![(Linearize, Validating), (Cancel, Cancelled)]),
            (TentativeFailed, vec![(Linearize, Validating), (Cancel, Cancelled)]),
            (Validating, vec![(Adopt, Adopted), (Reject, CanonicalRunning), (Cancel, Cancelled)]),
            (Adopted, vec![(Return, Returned), (Raise, Raised), (Cancel, Cancelled)]),
            (CanonicalRunning, vec![(Return, Returned), (Raise, Raised), (Cancel, Cancelled)]),
            (Cancelled, vec![]),
            (Returned, vec![]),
            (Raised, vec![]),
        ];
        for (state, moves) in legal {
            for event in [Prepare, Finish, Fail, Cancel, Linearize, Adopt, Reject, Return, Raise] {
                let expected = moves.iter().find(|(allowed, _)| *allowed == event).map(|(_, next)| *next);
                assert_eq!(state.after(event).ok(), expected, "{state:?} after {event:?}");
            }
        }
    }
}
