//! What `--history` keeps, and how it is read back.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use test_support::{Authority, JobManager, Postgres, Process, Weir, repo, scratch, secs, wait_for, wait_until};

use crate::assert_refused;
use crate::shop::renamed;

pub fn new_file() -> String {
    scratch("history").join("weir.db").display().to_string()
}

pub fn record(url: &str, history: &str) -> Process {
    Weir::spawn(Weir::command(&["autoscale", "--dry-run", "--url", url]).env("WEIR_HISTORY", history))
}

/// A writer that keeps the store within its limits, which a dry run does not. It only recommends, for the job `orders`.
pub fn keeper(url: &str, history: &str) -> Command {
    let manifest = scratch("settings").join("weir.json");
    let resource = json!({"apiVersion": "weir.dev/v1alpha1", "kind": "FlinkAutoscaler",
        "metadata": {"name": "orders"}, "spec": {"target": {"url": url}}});
    fs::write(&manifest, resource.to_string()).unwrap();
    let mut command = Weir::command(&["autoscale", "-f"]);
    command.arg(&manifest).arg("--state").arg(manifest.with_file_name("state.json"));
    command.env("WEIR_HISTORY", history);
    command
}

pub fn keep(url: &str, history: &str, flags: &[&str]) -> Process {
    Weir::spawn(keeper(url, history).args(flags))
}

/// One list of `weir history -o json`, which is empty while the history is.
pub fn read(history: &str, job: &str, list: &str) -> Vec<Value> {
    let printed = Weir::history(history, &["--job", job, "--since", "2020-01-01", "-o", "json"]);
    let all: Value = serde_json::from_str(&printed.stdout).unwrap_or_default();
    all[list].as_array().cloned().unwrap_or_default()
}

#[track_caller]
pub fn await_samples(history: &str, job: &str, more_than: usize) -> Vec<Value> {
    wait_for("samples", secs(90), || Some(read(history, job, "samples")).filter(|all| all.len() > more_than))
}

#[test]
fn a_timeline_shows_each_decision_with_its_numbers_and_exports_no_formula() {
    let flink = renamed("shop", "=cmd|' /C calc'!A0");
    let history = new_file();
    let mut weir = record(&flink.url, &history);
    weir.wait_for_line("RecommendOnly", secs(90));
    weir.signal("TERM");
    assert!(weir.wait_for_exit(secs(10)).success());

    let table = Weir::run(&["history", "--history", &history]).success();
    assert!(
        ["ARRIVALS/S", "900", "Bottleneck:", "2 -> 7", "Expect 7 slots"].iter().all(|part| table.contains(part)),
        "{table}"
    );
    let source = &read(&history, "shop", "samples")[0];
    assert!((source["arrivalsPerSecond"].as_f64().unwrap() - 900.0).abs() < 10.0, "{source}");

    let text = Weir::run(&["history", "--history", &history, "-o", "csv"]).success();
    let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(rows.iter().any(|row| &row[1] == "'=cmd|' /C calc'!A0"), "{text}");
    assert!(rows.iter().flatten().all(|cell| !cell.starts_with('=')), "{text}");
}

#[test]
fn a_question_that_the_history_cannot_answer_is_refused_with_a_remedy() {
    let history = released();
    let cases: [(&[&str], i32, &str); 5] = [
        (&["history"], 1, "--history or WEIR_HISTORY"),
        (&["history", "--history", "absent.db"], 1, "does not exist yet"),
        (&["history", "--history", &history, "--job", "other"], 1, "it has \"test\""),
        (&["history", "--history", &history, "--since", "last night"], 2, "such as 90m"),
        (&["replay", "--history", &history, "-f", "absent.yaml"], 1, "absent.yaml"),
    ];
    for (arguments, code, words) in cases {
        assert_refused(&Weir::run(arguments), code, &[words]);
    }
    assert!(!Path::new("absent.db").exists());
}

/// A store as the first release wrote it.
fn released() -> String {
    let path = scratch("history").join("weir.db");
    let sql = fs::read_to_string(repo("tests/cli/history-v1.sql")).unwrap();
    rusqlite::Connection::open(&path).unwrap().execute_batch(&sql).unwrap();
    path.display().to_string()
}

#[test]
fn a_history_of_format_1_opens_whole() {
    let history = released();
    let rows = |table: &str| {
        let count = format!("SELECT count(*) FROM {table}");
        rusqlite::Connection::open(&history).unwrap().query_row(&count, [], |row| row.get::<_, u32>(0)).unwrap()
    };
    let [samples, events, rescales, probes] =
        ["samples", "events", "rescales", "probes"].map(|list| read(&history, "test", list));
    assert_eq!(samples.len(), (rows("weir_samples") + rows("weir_means")) as usize);
    // Layouts show only as the names of the vertices.
    assert_eq!(events.len() + rescales.len() + probes.len(), rows("weir_events WHERE kind <> 1") as usize);
    assert_eq!((&samples[1]["name"], &rescales[0]["predicted"]["estimator"]), (&json!("enrich"), &json!("Plain")));
    assert_eq!(probes[0]["knee"], 4);
}

#[test]
fn jobs_are_spread_over_servers_and_keep_their_past_when_one_is_added() {
    let (flink, mut servers) = (JobManager::start(&["in", "work"], 2, 1), [(); 2].map(|()| Postgres::start(&[])));
    let (one, both) = (servers[0].url.clone(), format!("{}\n{}", servers[0].url, servers[1].url));
    // The ports decide where each job goes. With this many, both servers get some in all but one run of 30,000.
    let jobs: Vec<String> = (0..16).map(|number| format!("job-{number}")).collect();
    let record_all = |history: &str| {
        let start = |job: &String| {
            let manifest = scratch("settings").join("weir.json");
            let resource = json!({"apiVersion": "weir.dev/v1alpha1", "kind": "FlinkAutoscaler",
                "metadata": {"name": job}, "spec": {"target": {"url": flink.url}}});
            fs::write(&manifest, resource.to_string()).unwrap();
            Weir::spawn(Weir::command(&["autoscale", "-f"]).arg(manifest).env("WEIR_HISTORY", history))
        };
        jobs.iter().map(start).collect::<Vec<_>>()
    };
    let writers = record_all(&one);
    let first: Vec<_> = jobs.iter().map(|job| await_samples(&one, job, 0).swap_remove(0)).collect();
    drop(writers);

    let before: Vec<_> = jobs.iter().map(|job| read(&both, job, "samples").len()).collect();
    let writers = record_all(&both);
    for ((job, before), first) in jobs.iter().zip(before).zip(first) {
        assert_eq!(await_samples(&both, job, before)[0], first);
    }
    drop(writers);
    assert!((1..16).contains(&servers[1].count("weir_jobs")));

    servers[1].stop();
    let partly = Weir::history(&both, &[]);
    assert!(partly.stdout.contains("job-15") && partly.stderr.contains("left out"), "{partly:#?}");
    let one = |job| Weir::history(&both, &["--job", job]).stderr.matches("left out").count();
    assert_eq!(one(&jobs[0]), 1, "the absent server is named once, however many reads miss it");
}

#[test]
fn a_server_is_thinned_and_kept_within_its_age_and_its_size() {
    let (flink, server) = (JobManager::start(&["in", "work"], 2, 1), Postgres::start(&[]));
    let writer = record(&flink.url, &server.url);
    await_samples(&server.url, "orders", 0);
    drop(writer);
    let days_ago = |days: u32| format!("(extract(epoch FROM now())::bigint / 300 - {days} * 288) * 300000");
    for days in [40, 3, 1] {
        server.sql(&format!(
            "INSERT INTO weir_samples (job, at, vertex, span, parallelism, arrivals)
            SELECT id, {} + step * 10000, 1, 10, 2, 100 FROM weir_jobs, generate_series(0, 5999) AS step",
            days_ago(days)
        ));
    }
    let older_than = |table: &str, days: u32| server.count(&format!("{table} WHERE at < {}", days_ago(days)));

    let writer = keep(&flink.url, &server.url, &[]);
    wait_until("the thinning", secs(90), || older_than("weir_samples", 2) == 0);
    assert_eq!(
        (older_than("weir_means", 35), server.count("weir_means WHERE span = 300 AND arrivals = 100")),
        (0, 200)
    );
    assert!(server.count("weir_samples") > 6000);
    drop(writer);

    let _writer = keep(&flink.url, &server.url, &["--history-max-size", "1M"]);
    wait_until("room to be made", secs(90), || server.count("weir_samples") < 5000);
    assert!(server.count("weir_means") > 200);
}

#[test]
fn a_servers_certificate_is_checked() {
    let (flink, authority) = (JobManager::start(&["in", "work"], 2, 1), Authority::create());
    let [certificate, key] = ["server.crt", "server.key"].map(|file| authority.path(file));
    let server =
        Postgres::start(&["ssl=on".into(), format!("ssl_cert_file={certificate}"), format!("ssl_key_file={key}")]);
    let untrusted = format!("{}?sslmode=require", server.url);
    assert_refused(&Weir::history(&untrusted, &[]), 1, &["certificate", "sslrootcert"]);

    let trusted = format!("{untrusted}&sslrootcert={}", authority.path("ca.crt"));
    let _writer = record(&flink.url, &trusted);
    await_samples(&trusted, "orders", 0);
}

#[test]
fn json_lists_the_jobs_where_the_table_does() {
    let (flinks, history) = ([renamed("shop", "work"), renamed("bank", "work")], new_file());
    let _weirs = flinks.each_ref().map(|flink| record(&flink.url, &history));
    for job in ["shop", "bank"] {
        await_samples(&history, job, 0);
    }
    let listed: Value = serde_json::from_str(&Weir::history(&history, &["-o", "json"]).success()).unwrap();
    let mut names: Vec<_> = listed["jobs"].as_array().unwrap().iter().map(|one| one["job"].as_str().unwrap()).collect();
    names.sort_unstable();
    assert_eq!(names, ["bank", "shop"]);
}
