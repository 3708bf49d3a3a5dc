//! Decides. An observation, the policy, memory and the time go in; a diagnosis, a decision and new memory come out.
//!
//! ```text
//! types -> observe -> safety -> estimate -> diagnose -> plan -> rollout -> gate -> explain
//! ```
//!
//! Each stage is a folder, and imports only those before it. The files beside them drive them: start at
//! [`Tracker::decide`]. Nothing here reads a clock or does I/O.

mod act;
mod adopt;
mod aging;
mod approval;
mod decision;
mod diagnose;
mod estimate;
mod explain;
mod gate;
mod neighbours;
mod observe;
mod plan;
mod problems;
mod remember;
mod report;
mod restarts;
mod rollout;
mod safety;
mod saving;
#[cfg(test)]
mod tests;
mod tracker;
mod types;

pub use decision::{Action, Decision, Rescale, Workings};
pub use report::{Proposed, Report};
pub use tracker::{Inputs, Tracker};

pub use self::{diagnose::*, estimate::*, explain::*, gate::*, observe::*, plan::*, rollout::*, safety::*, types::*};
pub(crate) use crate::words;
