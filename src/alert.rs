//! Tells people of a job's problems, once when each has lasted and once when it is over.
//!
//! ```text
//! problems -> episodes -> outbox -> receivers
//!                      -> telemetry, for Prometheus's rules
//! ```

mod copied_label;
mod episodes;
mod message;
mod outbox;
mod receivers;

pub use copied_label::CopiedLabel;
pub use episodes::Episodes;
pub use outbox::Outbox;
pub use receivers::{Kind, Receivers};

use crate::engine::Seconds;

/// What whoever runs Weir has chosen. No resource has a say in it.
pub struct Settings {
    /// How long a problem lasts before it is pushed.
    pub after: Seconds,
    /// Added to every alert, such as the cluster's name.
    pub labels: Vec<(String, String)>,
    pub receivers: Receivers,
    /// Whether what an exception says may leave the job's namespace.
    pub shares_exceptions: bool,
}
