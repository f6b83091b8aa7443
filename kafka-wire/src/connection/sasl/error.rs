//! Why a login failed, in words that hold no secret.

use core::fmt;

use super::Mechanism;

/// Why a login failed. It never holds credentials, nor text from the broker, which may echo them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum SaslError {
    /// The broker rejected the password or token.
    Refused,
    /// The broker's listener does not enable the mechanism.
    #[non_exhaustive]
    MechanismNotEnabled {
        /// Those that it does enable.
        enabled: Mechanisms,
    },
    /// The broker expects no login on this listener.
    NotExpected,
    /// The mechanism cannot carry the credentials. Nothing was sent.
    #[non_exhaustive]
    InvalidCredentials {
        /// The rule that they break.
        rule: &'static str,
    },
    /// The SCRAM server asked for too few iterations to be safe, or more than allowed.
    #[non_exhaustive]
    Iterations {
        /// What it asked for.
        asked: u32,
        /// The least allowed.
        min: u32,
        /// The most allowed: see [`Sasl::with_max_iterations`](super::Sasl::with_max_iterations).
        max: u32,
    },
    /// The SCRAM server did not prove that it knows the password.
    ServerNotAuthentic,
    /// The broker's message breaks the mechanism's rules.
    #[non_exhaustive]
    Malformed {
        /// What it sent.
        what: &'static str,
    },
    /// The `Config` lost or changed its mechanism in the middle of a login.
    ConfigChanged,
}

impl fmt::Display for SaslError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused => f.write_str(
                "the broker refused the credentials; check the user name and password, or the token",
            ),
            Self::MechanismNotEnabled { enabled } => {
                write!(f, "the broker does not enable this mechanism; it enables {enabled}")
            }
            Self::NotExpected => {
                f.write_str("the broker expects no login here; check the port, or turn SASL off")
            }
            Self::InvalidCredentials { rule } => f.write_str(rule),
            Self::Iterations { asked, min, max } => {
                write!(f, "the broker asks for {asked} iterations, and {min} to {max} are allowed")
            }
            Self::ServerNotAuthentic => {
                f.write_str("the server did not prove that it knows the password")
            }
            Self::Malformed { what } => write!(f, "the broker sent {what}"),
            Self::ConfigChanged => f.write_str("the configured mechanism changed during the login"),
        }
    }
}

impl core::error::Error for SaslError {}

/// A set of mechanisms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mechanisms(u8);

impl Mechanisms {
    pub(in crate::connection) fn from_names<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        Self(names.filter_map(Mechanism::from_name).fold(0, |set, m| set | 1 << m as u8))
    }

    /// Whether `mechanism` is in the set.
    pub const fn contains(self, mechanism: Mechanism) -> bool {
        self.0 & 1 << mechanism as u8 != 0
    }

    fn iter(self) -> impl Iterator<Item = Mechanism> {
        Mechanism::ALL.into_iter().filter(move |&mechanism| self.contains(mechanism))
    }
}

impl fmt::Debug for Mechanisms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Mechanisms {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "[");
        for (index, mechanism) in self.iter().enumerate() {
            if index > 0 {
                defmt::write!(f, ", ");
            }
            defmt::write!(f, "{}", mechanism);
        }
        defmt::write!(f, "]");
    }
}

impl fmt::Display for Mechanisms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut mechanisms = self.iter();
        f.write_str(mechanisms.next().map_or("none that this client knows", Mechanism::name))?;
        mechanisms.try_for_each(|mechanism| write!(f, ", {mechanism}"))
    }
}
