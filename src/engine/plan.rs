//! Which sizes the job should have, and what getting there would cost. Start at [`Plan::of`].

mod ahead;
mod bounds;
mod catch_up;
mod dealing;
mod limits;
mod misfits;
mod neighbours;
mod offer;
mod planner;
mod prediction;
mod proposals;
mod room;
mod scale_down;
mod scale_up;
mod sizing;
mod staging;
mod why;

pub use self::{
    ahead::*, bounds::*, catch_up::*, dealing::*, limits::*, misfits::*, neighbours::*, offer::*, planner::*,
    prediction::*, proposals::*, room::*, scale_down::*, scale_up::*, sizing::*, staging::*, why::*,
};
