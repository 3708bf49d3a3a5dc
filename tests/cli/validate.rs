//! `weir validate`.

use test_support::namespace::assert_contains;
use test_support::{Finished, Weir, repo, run};

const ORDERS: &str = "\
apiVersion: weir.dev/v1alpha1
kind: FlinkAutoscaler
metadata: {name: orders}
spec:
  target: {flinkDeployment: orders}
";

fn validate(text: &str) -> Finished {
    run(&mut Weir::command(&["validate", "-f", "-"]), text)
}

#[test]
fn the_examples_are_valid_among_files_of_other_kinds() {
    let files = std::fs::read_dir(repo("examples")).unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|path| !path.ends_with("argocd-health.yaml"));
    assert_contains(&run(Weir::command(&["validate", "-f"]).args(files), "").success(), "found no mistake");
}

#[test]
fn every_document_is_checked_however_the_file_was_saved() {
    let two =
        format!("\u{feff}# ours\n{ORDERS}---\napiVersion: v1\nkind: Service\n---\n{ORDERS}").replace('\n', "\r\n");
    assert_contains(&validate(&two).success(), "Checked 2 FlinkAutoscalers");
    let refusal = validate(&format!("{ORDERS}  maxSlot: 4\n---\n{ORDERS}  catchUpWithin: 1s\n")).failure();
    assert_contains(&refusal, "-: line 6: spec.maxSlot: unknown field");
    assert_contains(&refusal, "-: line 13: spec.catchUpWithin: 1s is not between");
}

#[test]
fn what_cannot_work_in_any_job_fails_the_check() {
    let floor = "floors: [{schedule: '0 8 * * *', duration: 10s, vertices: [{name: a, min: 2}]}]";
    let cases = [
        ("freezes: [{schedule: '61 25 * * *', duration: 1h}]".to_owned(), "is not a schedule"),
        ("freezes: [{start: '2027-02-30T08:00', duration: 1h}]".to_owned(), "is not a date and a time"),
        ("freezes: [{schedule: '@daily', duration: 1h, timeZone: Europe/Berln}]".to_owned(), "is not a time zone"),
        ("vertices: [{name: '*', min: 2}, {name: enrich, max: 4}]".to_owned(), "orders: the rule for \"enrich\" never"),
        (format!("{floor}\n  freezes: [{{schedule: '0 7 * * *', duration: 2h}}]"), "falls into a freeze"),
    ];
    for (field, words) in cases {
        assert_contains(&validate(&format!("{ORDERS}  {field}\n")).failure(), words);
    }
    assert_contains(&validate(&ORDERS.replace("flinkDeployment", "job")).failure(), "set flinkDeployment");
    assert_contains(&validate("apiVersion: v1\nkind: Service\n").failure(), "no document has");
}
