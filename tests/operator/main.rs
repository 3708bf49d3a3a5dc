//! The operator, its CRD and its chart, on a real API server. Weir always runs with the chart's ServiceAccount and the
//! arguments that the chart renders.

#![cfg(test)]

mod apache;
mod bad_input;
mod broker;
mod chart;
mod docs;
mod faults;
mod fleet;
mod history;
mod install;
mod isolation;
mod jobs;
mod monitoring;
mod pages;
mod replicas;
mod resource;
mod rivals;
mod scaling;
mod scraping;
mod secrets;
mod session;
mod task_managers;
mod tenants;
mod upgrade;
