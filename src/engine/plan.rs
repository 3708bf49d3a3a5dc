//! Which sizes the job should have, and what getting there would cost. Start at [`Plan::of`].

mod ahead;
mod bounds;
mod by_deadline;
mod catch_up;
mod dealing;
mod limits;
mod misfits;
mod needs;
mod neighbours;
mod offer;
mod planner;
mod prediction;
mod price;
mod proposals;
mod room;
mod scale_down;
mod scale_up;
mod sizing;
mod staging;
mod why;

pub use self::{
    ahead::*, bounds::*, by_deadline::*, catch_up::*, dealing::*, limits::*, misfits::*, needs::*, neighbours::*,
    offer::*, planner::*, prediction::*, price::*, proposals::*, room::*, scale_down::*, scale_up::*, sizing::*,
    staging::*, why::*,
};
