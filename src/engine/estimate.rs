//! What follows from the measurements: arrivals, lag, capacities and a restart's cost. Start at [`Estimate::of`].

mod arrivals;
mod backlog;
mod capacity;
mod count;
mod deadline;
mod demand;
mod event_time;
mod evidence;
mod job;
mod lag;
mod load;
mod look;
mod model;
mod pressure;
mod queue;
mod restart;
mod source;
mod task_managers;
mod true_rate;

pub use self::{
    arrivals::*, backlog::*, capacity::*, count::*, deadline::*, demand::*, event_time::*, evidence::*, job::*, lag::*,
    load::*, look::*, model::*, pressure::*, queue::*, restart::*, source::*, task_managers::*, true_rate::*,
};
