//! Every sentence that the engine says. No stage formats text, and nothing anywhere parses it.

mod approval;
mod assessment;
mod bottleneck;
mod finding;
mod gate;
mod holders;
mod max_lag;
mod misfit;
mod news;
mod plan;
mod problem;
mod remedies;
mod restart;
mod rollout;
mod safety;
mod task_managers;
mod trouble;

pub use self::{
    approval::*, assessment::*, bottleneck::*, finding::*, holders::*, max_lag::*, misfit::*, news::*, plan::*,
    problem::*, remedies::*, restart::*, rollout::*, safety::*, task_managers::*,
};
