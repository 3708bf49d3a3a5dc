//! A JobManager that sends too much costs only its own job.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use test_support::namespace::manifest;
use test_support::{JobManager, RawServer, reply, secs, wait_until};

use crate::install::Namespace;

const LENGTH: usize = 31 << 20;

/// Weir samples 300 healthy jobs beside those at these addresses.
fn assert_isolated(name: &str, bad: &[&str]) {
    let namespace = Namespace::with_weir(name, &json!({}));
    let healthy: Vec<_> = (0..300).map(|_| JobManager::start(&["Source: in", "enrich", "store"], 4, 10)).collect();
    let urls = healthy.iter().map(|flink| flink.url.as_str()).chain(bad.iter().copied());
    let resource = |(number, url)| manifest(&format!("job-{number}"), &json!({"target": {"url": url}}));
    namespace.apply(
        &json!({"apiVersion": "v1", "kind": "List", "items": urls.enumerate().map(resource).collect::<Value>()}),
    );
    let (weir, began) = (namespace.start_weir(), Instant::now());
    wait_until("eight samples of each", secs(300), || healthy.iter().all(|flink| flink.samples().len() >= 8));

    let status = std::fs::read_to_string(format!("/proc/{}/status", weir.id())).unwrap();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<u32>().ok());
    // The first samples wait for the fleet's first statuses to be written.
    let gaps = |flink: &JobManager| flink.samples()[3..].windows(2).map(|pair| pair[1] - pair[0]).max();
    let (mebibytes, longest) = (peak.unwrap() / 1024, healthy.iter().filter_map(gaps).max().unwrap());
    println!("{name}: {mebibytes} MiB in {:.0?}, with at most {longest:.1?} between samples", began.elapsed());
    assert!(mebibytes < 128 && longest < Duration::from_secs(15));
}

#[test]
#[ignore = "long suite"]
fn servers_that_answer_with_31_mib_of_errors_or_stall_after_31_mib_cost_only_their_jobs() {
    let errors: &str = format!(r#"{{"errors":[{}""]}}"#, r#""","#.repeat(LENGTH / 3)).leak();
    let failing = [(); 4].map(|()| RawServer::start(|_, stream| reply(stream, "500 Internal Server Error", errors)));
    let stalling = [(); 8].map(|()| {
        RawServer::start(|_, stream| {
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{}", LENGTH + 1, &errors[..LENGTH])?;
            io::copy(stream, &mut io::sink()).map(drop)
        })
    });
    assert_isolated("floods", &failing.iter().chain(&stalling).map(|server| server.url.as_str()).collect::<Vec<_>>());
}

#[test]
#[ignore = "long suite"]
fn three_jobs_of_100_000_subtasks_cost_only_themselves() {
    let wide = || JobManager::start(&["Source: in", "parse", "enrich", "store"], 25_000, 10);
    // Describing so many subtasks anew for each request would take the stand-in longer than Weir waits.
    let model = wide();
    let vertex = format!("{}/jobs/{}/vertices/{:032x}", model.url, test_support::JOB_ID, 2);
    let subtasks: &str = test_support::namespace::HTTP.get(vertex).send().unwrap().text().unwrap().leak();
    let is_a_vertex = |request: &str| request.rsplit('/').nth(1) == Some("vertices");
    let jobs = [(); 3].map(|()| wide().intercepting(move |request| is_a_vertex(request).then_some((200, subtasks))));
    assert_isolated("wide", &jobs.each_ref().map(|flink| flink.url.as_str()));
}
