//! Whether a partition is ours, and how much of that the application has heard.
//!
//! ```text
//! Former --assign--> Assigned --announce--> Active --revoke--> Revoking --give_up--> Former
//! ```
//!
//! `Assigned` can be revoked too, and every state can be given up. The application hears of each
//! assignment that was announced to it ending exactly once, and before it hears of the next.

/// How an assignment ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Revoked,
    Lost,
}

/// In each variant, `unreported` is the end of an assignment that the application still believes
/// in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    /// It is not ours. The row stays for its late work, or for events that are still due.
    Former { unreported: Option<Ending> },
    /// It is ours, but the application has yet to hear so.
    Assigned { unreported: Option<Ending> },
    /// It is ours to stay, and the application knows.
    Active,
    /// It is still ours, but nothing more is delivered.
    Revoking { unreported: Option<Ending> },
}

/// The event that the application has taken. It is handling it until it polls again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Handling {
    Nothing,
    Assigned,
    Ending,
}

#[derive(Debug, Clone)]
pub(crate) struct Ownership {
    state: State,
    handling: Handling,
    /// The generation in which the partition was last announced, or -1.
    generation: i32,
}

impl Ownership {
    pub(super) const NEW: Self = Self {
        state: State::Former { unreported: None },
        handling: Handling::Nothing,
        generation: -1,
    };

    /// Whether it is ours, even if it is being handed over.
    #[inline]
    pub fn is_owned(&self) -> bool {
        !matches!(self.state, State::Former { .. })
    }

    /// Whether it is ours to stay, and the application knows.
    #[inline]
    pub fn is_active(&self) -> bool {
        matches!(self.state, State::Active)
    }

    pub fn is_revoking(&self) -> bool {
        matches!(self.state, State::Revoking { .. })
    }

    /// Whether the application believes that it owns the partition.
    pub fn is_announced(&self) -> bool {
        self.is_active() || self.unreported_ending().is_some()
    }

    pub fn unreported_ending(&self) -> Option<Ending> {
        match self.state {
            State::Active => None,
            State::Former { unreported }
            | State::Assigned { unreported }
            | State::Revoking { unreported } => unreported,
        }
    }

    /// Whether the application has yet to hear that an assignment ended, or is handling that event.
    pub fn has_just_ended(&self) -> bool {
        self.unreported_ending().is_some() || self.handling == Handling::Ending
    }

    pub fn is_handling_event(&self) -> bool {
        self.handling != Handling::Nothing
    }

    pub fn is_handling_assigned(&self) -> bool {
        self.handling == Handling::Assigned
    }

    #[inline]
    pub fn generation(&self) -> i32 {
        self.generation
    }

    pub(super) fn assign(&mut self) {
        self.state = State::Assigned { unreported: self.unreported_ending() };
    }

    /// Says whether the partition belongs in the `Assigned` event that is being made.
    pub fn announce(&mut self, generation: i32) -> bool {
        let is_due = self.state == State::Assigned { unreported: None };
        if is_due {
            *self = Self { state: State::Active, handling: Handling::Assigned, generation };
        }
        is_due
    }

    /// Starts the hand-over, and says whether that calls for an event.
    pub fn revoke(&mut self) -> bool {
        let was_active = self.is_active();
        self.state = match self.state {
            State::Active => State::Revoking { unreported: Some(Ending::Revoked) },
            State::Assigned { unreported } => State::Revoking { unreported },
            unchanged @ (State::Revoking { .. } | State::Former { .. }) => unchanged,
        };
        was_active
    }

    /// Ends the assignment, and says whether that calls for an event. A loss that is still
    /// unreported stays a loss.
    pub(super) fn give_up(&mut self, ending: Ending) -> bool {
        let earlier = self.unreported_ending();
        let needs_event = self.is_announced() && earlier != Some(Ending::Lost);
        self.state = State::Former { unreported: if needs_event { Some(ending) } else { earlier } };
        needs_event
    }

    /// Says whether the partition belongs in the event for `ending` that is being made.
    pub fn report_ending(&mut self, ending: Ending) -> bool {
        let (State::Former { unreported }
        | State::Assigned { unreported }
        | State::Revoking { unreported }) = &mut self.state
        else {
            return false;
        };
        let is_due = unreported.take_if(|it| *it == ending).is_some();
        if is_due && self.handling == Handling::Nothing {
            self.handling = Handling::Ending;
        }
        is_due
    }

    /// The application is done with the event that it had taken.
    #[inline]
    pub(super) fn finish_event(&mut self) {
        self.handling = Handling::Nothing;
    }
}
