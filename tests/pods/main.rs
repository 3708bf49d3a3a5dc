//! Weir in a cluster in which pods run: real Flink in them, and Kubernetes' own scheduler and controllers.

#![cfg(test)]

mod apache_operator;
mod faults;
mod image;
mod jobs;
mod late;
mod native;
mod reporter;
mod scan;
mod standalone;
