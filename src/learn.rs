//! Learns from a history: a load's daily or weekly pattern, and what restarts cost. It hands the engine its priors.

mod forecast;
mod forest;

pub use forecast::{LOOKS_BACK, RENEW_EVERY, Traffic};
pub use forest::Forests;
