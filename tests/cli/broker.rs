//! `--kafka`, against a stand-in for the broker.

use std::io::Write;
use std::net::TcpListener;
use std::{fs, thread};

use serde_json::{Value, json};
use test_support::{JobManager, StandInBroker, Weir, run, scratch, secs, wait_until};

fn diagnose(flink: &JobManager, servers: &str) -> Value {
    let finished = Weir::run(&["diagnose", "--url", &flink.url, "--kafka", servers, "-o", "json"]);
    serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:#?}"))
}

fn warning(report: &Value) -> Option<&str> {
    report["notes"].as_array()?.iter().find(|note| note["reason"] == "BrokerUnavailable")?["message"].as_str()
}

#[test]
fn the_backlog_comes_over_one_connection_that_only_describes_topics_and_lists_offsets() {
    let (flink, broker, hung) = (StandInBroker::job(), StandInBroker::start(), StandInBroker::start());
    hung.hang(true);
    let report = diagnose(&flink, &format!("{},{}", hung.address, broker.address));
    assert_eq!((warning(&report), &report["vertices"][0]["backlog"]), (None, &json!(StandInBroker::BACKLOG)));

    assert_eq!(broker.connections(), 1);
    let requests = broker.requests();
    for request in &requests {
        // The last byte of Metadata allows the broker to create topics.
        assert!(matches!(request[..], [0, 2, ..] | [0, 3, .., 0]), "{request:?}");
    }
    assert_eq!(requests.iter().filter(|request| request.ends_with(&[255, 255, 255, 255, 0])).count(), 1);
    assert!(flink.requests().iter().all(|request| request.len() < 4096));
}

#[test]
fn a_broker_that_hangs_is_reported_delays_no_sample_and_is_asked_again() {
    let (flink, broker) = (StandInBroker::job(), StandInBroker::start());
    let manifest = scratch("settings").join("manifest.json");
    let spec = json!({"target": {"url": flink.url, "kafka": {"bootstrapServers": broker.address}}});
    let resource =
        json!({"apiVersion": "weir.dev/v1alpha1", "kind": "FlinkAutoscaler", "metadata": {"name": "a"}, "spec": spec});
    fs::write(&manifest, resource.to_string()).unwrap();
    broker.hang(true);
    let weir = Weir::start(&["autoscale", "-f", manifest.to_str().unwrap()]);
    assert!(weir.wait_for_line("BrokerUnavailable", secs(60)).contains("did not answer within 2 s"));
    weir.wait_for_line("KeepingUp", secs(60));
    let samples = flink.samples();
    assert!(samples.windows(2).all(|pair| pair[1] - pair[0] < secs(8)), "{samples:?}");

    broker.hang(false);
    wait_until("a request for offsets", secs(60), || broker.requests().iter().any(|request| request[1] == 2));
}

#[test]
fn a_server_that_is_not_kafka_or_a_job_without_kafka_costs_only_the_exact_backlog() {
    // The last is a reply to the first request, which claims two billion brokers.
    let cases: [(&[u8], &str); 3] = [
        (b"", "closed the connection"),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "or is not Kafka"),
        (b"\0\0\0\x0c\0\0\0\x01\0\0\0\0\x7f\xff\xff\xff", "does not answer as Kafka does"),
    ];
    let check = |flink: JobManager, reply: &'static [u8], expected: &str| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        thread::spawn(move || {
            let mut open = Vec::new();
            for mut stream in listener.incoming().flatten() {
                stream.write_all(reply).ok();
                open.extend((!reply.is_empty()).then_some(stream));
            }
        });
        let report = diagnose(&flink, &address);
        assert!(warning(&report).is_some_and(|warning| warning.contains(expected)), "{expected}: {report:#}");
        assert_eq!(report["verdict"], "KeepsUp");
    };
    thread::scope(|scope| {
        for (reply, expected) in cases {
            scope.spawn(move || check(StandInBroker::job(), reply, expected));
        }
        check(JobManager::start(&["Source: orders", "store"], 1, 2), b"", "no source of this job");
    });
}

#[test]
fn a_mistake_in_the_flags_is_refused_at_once_and_repeats_no_password() {
    let (flink, broker) = (StandInBroker::job(), StandInBroker::start());
    let (at, plain) = (broker.address.as_str(), format!("PLAINTEXT://{}", broker.address));
    let with_password = format!("weir:s3cr3t@{at}");
    let cases: [(&[&str], &str); 5] = [
        (&["--kafka", &with_password], "HOST:PORT"),
        (&["--kafka", at, "--kafka-username", "weir:s3cr3t"], "takes only the name"),
        (&["--kafka", &plain, "--kafka-username", "weir"], "SASL_PLAINTEXT://"),
        (&["--kafka", at, "--kafka-ca-file", "/dev/null"], "not PEM"),
        (&["--kafka-username", "weir"], "--kafka HOST:PORT"),
    ];
    for command in [&["diagnose"][..], &["autoscale"], &["predict"], &["probe", "--vertex=store", "--parallelism=1,2"]]
    {
        for (flags, expected) in cases {
            let mut weir = Weir::command(command);
            let said =
                run(weir.args(["--url", &flink.url]).args(flags).env("WEIR_KAFKA_PASSWORD", "s3cr3t"), "").failure();
            assert!(said.contains(expected) && !said.contains("s3cr3t"), "{command:?} {flags:?}: {said}");
        }
    }
    assert_eq!(broker.connections(), 0);
}

#[test]
fn garbled_offsets_cause_no_panic_and_no_backlog_below_zero() {
    /// The bytes of a reply of `Metadata` that name the broker. Garbled, they would send Weir to a port that is not ours.
    const ADDRESS: usize = 32;
    let run = |seed| {
        let (flink, broker, mut random) =
            (StandInBroker::job(), StandInBroker::start(), fastrand::Rng::with_seed(seed));
        broker.alter(move |body| {
            for _ in 0..random.u8(..3) {
                let number = random.choice([i64::MAX, i64::MIN, -1, 0, 1 << 40]).unwrap().to_be_bytes();
                let at = random.usize(ADDRESS..body.len() - number.len());
                body[at..at + number.len()].copy_from_slice(&number);
            }
        });
        let report = diagnose(&flink, &broker.address);
        assert!(report["vertices"][0]["backlog"].as_f64().is_none_or(|backlog| backlog >= 0.0), "{seed}: {report}");
        warning(&report).is_some()
    };
    let refused: Vec<bool> = thread::scope(|scope| {
        let start = |seed| {
            thread::Builder::new().name(format!("broker::garbled-{seed}")).spawn_scoped(scope, move || run(seed))
        };
        let runs: Vec<_> = (0..16).map(start).collect();
        runs.into_iter().map(|one| one.unwrap().join().unwrap()).collect()
    });
    assert!(refused.contains(&true) && refused.contains(&false), "{refused:?}");
}
