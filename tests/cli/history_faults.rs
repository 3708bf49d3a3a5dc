//! A history through crashes, outages and wrong files. Weir goes on, says what is wrong, and harms no stored data.

use std::fs;
use std::process::Command;

use rusqlite::Connection;
use test_support::{Condition, JobManager, Postgres, Weir, run, scratch, secs, wait_for};

use crate::assert_refused;
use crate::history::{await_samples, new_file, read, record};

fn flink() -> JobManager {
    JobManager::start(&["in", "work"], 2, 1)
}

fn assert_intact(history: &str) {
    let check = Connection::open(history).unwrap().query_row("PRAGMA integrity_check", [], |row| row.get(0));
    assert_eq!(check, Ok("ok".to_owned()));
}

#[test]
fn a_killed_weir_loses_at_most_its_open_batch() {
    let (flink, history) = (flink(), new_file());
    for _ in 0..3 {
        let (before, mut weir) = (read(&history, "orders", "samples"), record(&flink.url, &history));
        let sampled = flink.samples().len();
        await_samples(&history, "orders", before.len() + 4);
        weir.signal("KILL");
        weir.wait_for_exit(secs(10));

        // The first sample gives no rate, and a batch waits for 2 s.
        let due = flink.samples()[sampled + 1..].iter().filter(|at| at.elapsed() > secs(4)).count();
        let after = read(&history, "orders", "samples");
        assert!(after.starts_with(&before) && after.len() - before.len() >= 2 * due, "{due} samples: {after:#?}");
        assert_intact(&history);
    }
}

#[test]
fn a_file_that_is_foreign_or_newer_is_refused_and_left_as_it_is() {
    let (flink, dir) = (flink(), scratch("files"));
    let database = |name: &str, sql: &str| Connection::open(dir.join(name)).unwrap().execute_batch(sql).unwrap();
    database("photos.db", "CREATE TABLE photos (name TEXT); INSERT INTO photos VALUES ('cat')");
    database("newer.db", "CREATE TABLE weir_schema (version BIGINT); INSERT INTO weir_schema VALUES (99)");
    fs::write(dir.join("notes.txt"), "my notes\n").unwrap();
    for (name, words) in [("photos.db", "not Weir's"), ("notes.txt", "not Weir's"), ("newer.db", "a newer Weir")] {
        let (path, before) = (dir.join(name).display().to_string(), fs::read(dir.join(name)).unwrap());
        assert_refused(&Weir::run(&["autoscale", "--url", &flink.url, "--history", &path]), 1, &[name, words]);
        assert_refused(&Weir::run(&["history", "--history", &path]), 1, &[name, words]);
        assert_eq!(fs::read(&path).unwrap(), before);
    }
    assert_eq!(fs::read_dir(dir).unwrap().count(), 3);
}

#[test]
fn a_full_disk_is_named_and_the_records_are_stored_once_there_is_room() {
    let (flink, disk) = (flink(), scratch("disk"));
    // The small file system exists only for Weir, and is reached from here through its process.
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", "mount -t tmpfs -o size=4m disk \"$0\" && exec \"$@\""]);
    command.arg(&disk).args([Weir::path(), "autoscale", "--dry-run", "--url", &flink.url, "--history"]);
    let weir = Weir::spawn(command.arg(disk.join("weir.db")).env("NO_PROXY", "*"));
    weir.wait_for_line("keeps up", secs(90));
    let inside = format!("/proc/{}/root{}", weir.id(), disk.display());

    fs::write(format!("{inside}/filler"), vec![1; 4 << 20]).unwrap_err();
    weir.wait_for_line("its disk is full", secs(90));
    flink.set(Condition::HeldBack);
    weir.wait_for_line("Bottleneck: work", secs(90));
    fs::remove_file(format!("{inside}/filler")).unwrap();
    weir.wait_for_line("being stored again", secs(90));

    let history = wait_for("the records from before and during the fault", secs(90), || {
        let copy = scratch("copy");
        run(Command::new("cp").args(["-r", &format!("{inside}/.")]).arg(&copy), "");
        let history = copy.join("weir.db").display().to_string();
        let events = read(&history, "orders", "events");
        let has = |reason: &str| events.iter().any(|event| event["reason"] == reason);
        (has("Measuring") && has("Bottleneck")).then_some(history)
    });
    assert_intact(&history);
}

#[test]
fn a_stopped_server_is_named_without_its_password_and_gets_what_it_missed() {
    let (flink, mut server) = (flink(), Postgres::start(&[]));
    let weir = record(&flink.url, &server.url);
    let before = await_samples(&server.url, "orders", 0);

    server.stop();
    weir.wait_for_line("cannot be reached", secs(90));
    let refusal = Weir::history(&server.url, &[]);
    assert_refused(&refusal, 1, &["cannot be reached", "127.0.0.1"]);
    flink.set(Condition::HeldBack);
    weir.wait_for_line("Bottleneck: work", secs(90));
    weir.wait_for_line("HistoryNotStored", secs(90));

    server.start_again();
    wait_for("the diagnosis that was made meanwhile", secs(90), || {
        read(&server.url, "orders", "events").into_iter().find(|event| event["reason"] == "Bottleneck")
    });
    assert!(read(&server.url, "orders", "samples").starts_with(&before));
    assert!(!(weir.output() + &refusal.stderr).contains(Postgres::PASSWORD));
}

#[test]
fn a_database_that_is_foreign_or_newer_is_left_as_it_is() {
    let (flink, server) = (flink(), Postgres::start(&[]));
    let cases = [
        ("CREATE TABLE weir_jobs (name TEXT)", "not Weir's", "1"),
        ("CREATE TABLE weir_schema AS SELECT 99::bigint AS version", "a newer Weir", "2"),
    ];
    for (sql, words, tables) in cases {
        server.sql(sql);
        let weir = record(&flink.url, &server.url);
        weir.wait_for_line(words, secs(90));
        weir.wait_for_line("keeps up", secs(90));
        assert_eq!(server.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), tables);
    }
}

#[test]
fn a_history_that_is_read_only_or_damaged_costs_only_itself() {
    let (flink, history) = (flink(), new_file());
    let mut weir = record(&flink.url, &history);
    await_samples(&history, "orders", 0);
    weir.signal("TERM");
    weir.wait_for_exit(secs(10));

    let read_only = |arguments: &[&str]| {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", "mount -o bind,ro \"$0\" \"$0\" && exec \"$@\""]);
        command.arg(std::path::Path::new(&history).parent().unwrap()).arg(Weir::path());
        command.args(arguments).args(["--history", &history]).env("NO_PROXY", "*");
        command
    };
    assert!(run(&mut read_only(&["history"]), "").success().contains("ARRIVALS/S"));
    let unwritable = Weir::spawn(&read_only(&["autoscale", "--dry-run", "--url", &flink.url]));

    let (mut bytes, broken) = (fs::read(&history).unwrap(), new_file());
    bytes[100..4096].fill(0xff);
    fs::write(&broken, bytes).unwrap();
    for (weir, words) in [(unwritable, "cannot be opened"), (record(&flink.url, &broken), "is damaged")] {
        weir.wait_for_line(words, secs(90));
        weir.wait_for_line("keeps up", secs(90));
    }
}
