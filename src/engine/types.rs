//! The values that the stages pass to each other, and those that are stored.

mod approval;
mod capacity_curve;
mod chain;
mod change;
mod checkpoints;
mod curve;
mod environment;
mod examination;
mod graph;
mod identity;
mod memory;
mod migration;
mod observation;
mod policy;
mod problem;
mod proposal;
mod reason;
mod rescale_cost;
mod slot_account;
mod slot_groups;
mod statistics;
mod stored;
mod task_managers;
mod units;

pub use self::{
    approval::*, capacity_curve::*, chain::*, change::*, checkpoints::*, curve::*, environment::*, examination::*,
    graph::*, identity::*, memory::*, observation::*, policy::*, problem::*, proposal::*, reason::*, rescale_cost::*,
    slot_account::*, slot_groups::*, statistics::*, stored::*, task_managers::*, units::*,
};
