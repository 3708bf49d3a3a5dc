//! Input past a stated limit is refused quickly, in little memory.

use std::process::Command;

use serde_json::{Value, json};
use test_support::{Condition, Finished, JobManager, RawServer, Weir, reply, run, secs, wait_until};

use crate::assert_refused;
use crate::history::{await_samples, new_file, record};
use crate::shop::CALM;

/// The kernel ends it past 300 MB of memory or 20 s of CPU time.
fn capped(arguments: &[&str]) -> Finished {
    let mut command = Command::new("prlimit");
    run(command.args(["--data=300000000", "--cpu=20", Weir::path()]).args(arguments).env("NO_PROXY", "*"), "")
}

#[test]
fn a_job_past_a_limit_is_refused_with_that_limit() {
    type Alter = fn(&mut Value);
    let cases: [(Alter, &str); 4] = [
        (|job| job["vertices"] = json!(vec![job["vertices"][0].clone(); 2001]), "2001 vertices, and the limit is 2000"),
        (
            |job| job["plan"]["nodes"][1]["inputs"] = json!(vec![json!({"id": "a"}); 30_000]),
            "edges, and the limit is 20000",
        ),
        (
            |job| job["vertices"].as_array_mut().unwrap().iter_mut().for_each(|vertex| widen(vertex, 30_000)),
            "120000 subtasks, and the limit is 100000",
        ),
        (|job| widen(&mut job["vertices"][0], 32_769), "a parallelism of 32769"),
    ];
    for (alter, words) in cases {
        let flink = CALM.start().altering(move |_, reply| {
            if reply["plan"].is_object() {
                alter(reply);
            }
        });
        assert_refused(&capped(&["diagnose", "--url", &flink.url]), 1, &[words]);
    }
    let flood = RawServer::start(|_, stream| reply(stream, "200 OK", &" ".repeat(33 << 20)));
    assert_refused(&capped(&["diagnose", "--url", &flood.url]), 1, &["the limit of 32 MiB"]);
}

fn widen(vertex: &mut Value, subtasks: u32) {
    (vertex["parallelism"], vertex["tasks"]["RUNNING"]) = (json!(subtasks), json!(subtasks));
}

#[test]
fn a_vertexs_endless_name_is_cut() {
    let flink = CALM.start().altering(|_, reply| {
        if reply["plan"].is_object() {
            reply["vertices"][2]["name"] = json!("长".repeat(1 << 20));
        }
    });
    let report: Value =
        serde_json::from_str(&capped(&["diagnose", "--url", &flink.url, "-o", "json"]).success()).unwrap();
    assert_eq!(report["vertices"][2]["name"], "长".repeat(4096));
}

#[test]
fn a_manifest_without_end_or_that_multiplies_itself_is_refused() {
    assert_refused(&capped(&["autoscale", "-f", "/dev/zero"]), 1, &["larger than the limit of 4 MiB"]);
    let path = test_support::scratch("files").join("aliases.yaml");
    let level = |at: usize| format!("a{}: &a{0} [{}]\n", at + 1, format!("*a{at}, ").repeat(10));
    std::fs::write(&path, format!("a0: &a0 x\n{}", (0..12).map(level).collect::<String>())).unwrap();
    assert_refused(&capped(&["autoscale", "-f", path.to_str().unwrap()]), 1, &["aliases.yaml"]);
}

#[test]
fn a_job_of_a_hundred_vertices_is_rescaled_though_one_request_in_fifty_fails() {
    let names: Vec<String> = (0..100).map(|number| format!("step {number}")).collect();
    let mut requests = 0;
    let flink =
        JobManager::start(&names.iter().map(String::as_str).collect::<Vec<_>>(), 2, 2).intercepting(move |_| {
            requests += 1;
            (requests % 50 == 0).then_some((503, ""))
        });
    flink.set(Condition::HeldBack);
    let _weir = Weir::start(&["autoscale", "--url", &flink.url]);
    wait_until("a rescale", secs(150), || flink.rescales() > 0);
}

#[test]
fn a_job_manager_that_is_slow_to_describe_its_vertices_is_named_and_its_job_is_still_measured() {
    let names: Vec<String> = (0..400).map(|number| format!("step {number}")).collect();
    let flink = JobManager::start(&names.iter().map(String::as_str).collect::<Vec<_>>(), 1, 2);
    flink.set(Condition::HeldBack);
    let (upstream, client) = (flink.url.clone(), &*test_support::namespace::HTTP);
    let slow = RawServer::start(move |request, stream| {
        std::thread::sleep(std::time::Duration::from_millis(500));
        let answer = client.get(request.line.replace("GET ", &upstream)).send().map_err(std::io::Error::other)?;
        reply(stream, &answer.status().to_string(), &answer.text().unwrap())
    });
    let weir = Weir::start(&["autoscale", "--dry-run", "--url", &slow.url]);
    weir.wait_for_line(&format!("the JobManager at {}/ answers too slowly", slow.url), secs(150));
    weir.wait_for_line("Bottleneck: step 1", secs(150));
}

/// It is 60 vertices for two days, which is a million samples.
#[test]
#[ignore = "long suite"]
fn a_long_history_is_exported_and_replayed_in_little_memory() {
    let names: Vec<String> = (0..60).map(|number| format!("step {number}")).collect();
    let flink = JobManager::start(&names.iter().map(String::as_str).collect::<Vec<_>>(), 2, 1);
    let history = new_file();
    let weir = record(&flink.url, &history);
    await_samples(&history, "orders", 0);
    drop(weir);
    let store = rusqlite::Connection::open(&history).unwrap();
    store.execute_batch(&test_support::sql_for_35_days()).unwrap();
    let count = "SELECT (SELECT count(*) FROM weir_samples) + (SELECT count(*) FROM weir_means)";
    let samples: u32 = store.query_row(count, [], |row| row.get(0)).unwrap();

    let within_150_mb = |script: &str| {
        let mut command = Command::new("prlimit");
        command.args(["--data=150000000", "bash", "-o", "pipefail", "-c", script, Weir::path()]);
        run(command.env("WEIR_HISTORY", &history), "").success()
    };
    assert_eq!(within_150_mb("$0 history --since 40d -o csv | grep -c ',step '").trim(), samples.to_string());
    let policy = test_support::scratch("files").join("policy.json");
    let manifest = test_support::namespace::manifest("orders", &json!({"target": {"url": flink.url}}));
    std::fs::write(&policy, manifest.to_string()).unwrap();
    assert!(within_150_mb(&format!("$0 replay --since 2d -f {}", policy.display())).contains("The samples are means"));
}
